"""Tell a user's code from ours and from installed libraries, by where it lies: a name proves nothing."""

import os
import sysconfig
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
OURS = tuple(f"{_ROOT / name}{os.sep}" for name in ("shaping", "agents", "experiments", "configs"))
_PYTHONS = f"{Path(sysconfig.get_path('stdlib')).resolve()}{os.sep}"


def is_ours(file: str | Path) -> bool:
    return os.path.realpath(file).startswith(OURS)


def is_users(file: str | Path) -> bool:
    return not str(file).startswith("<frozen") and _is_users(os.path.abspath(file))  # noqa: PTH100


@cache
def _is_users(file: str) -> bool:
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts) or Path(file).name.startswith("<")
    return not (installed or os.path.realpath(file).startswith((*OURS, _PYTHONS)))
