"""The `compare` command."""

from contextlib import suppress
from typing import Any

from experiments.commands.compare import compare
from experiments.errors import BadInput, unknown
from experiments.settings.overrides import folders_and_overrides, values
from experiments.settings.schema import checked
from experiments.storage.run_folder import new_folder

_KINDS = {
    "threshold": float | None,
    "figures": bool,
    "overlay": bool,
    "watch": bool,
    "metric": None,
    "baseline": None,
}
_KEYS = ("out", *_KINDS)


def main(overrides: list[str]) -> int:
    folders, settings = folders_and_overrides(overrides)
    # A variant's name is text, whatever signs it holds.
    names = dict(word.split("=", 1) for word in settings if word.startswith("baseline="))
    chosen = values(word for word in settings if not word.startswith("baseline=")) | names
    for key in chosen.keys() - set(_KEYS):
        if not key.startswith("wandb."):
            raise unknown(f"setting {key} for compare", key, _KEYS)
    options: dict[str, Any] = {
        key: checked(kind, chosen[key], key) if kind else str(chosen[key])
        for key, kind in _KINDS.items()
        if key in chosen
    }
    out = new_folder(chosen.get("out", "runs"), "compare")
    try:
        compare(folders, out, **options)
    except BadInput:
        with suppress(OSError):  # A watch may have written into it.
            out.rmdir()
        raise
    print(out)
    return 0
