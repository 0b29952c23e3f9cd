"""Numba refuses to cache where neither the installation nor the home folder can be written."""

import os
import tempfile

import numba

try:
    numba.njit(cache=True)(lambda: None)
except RuntimeError:
    _folder = tempfile.TemporaryDirectory(prefix="shaping-lab-")
    os.environ["NUMBA_CACHE_DIR"] = _folder.name
    numba.config.reload_config()  # type: ignore[no-untyped-call]
