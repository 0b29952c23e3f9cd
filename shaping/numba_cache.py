"""Numba's `njit`, once there is a folder for its cache: the installation may be read-only."""

import os
import tempfile

import numba
from numba import njit as njit

try:
    njit(cache=True)(lambda: None)
except RuntimeError:
    _folder = tempfile.TemporaryDirectory(prefix="shaping-lab-")
    os.environ["NUMBA_CACHE_DIR"] = _folder.name
    numba.config.reload_config()  # type: ignore[no-untyped-call]
