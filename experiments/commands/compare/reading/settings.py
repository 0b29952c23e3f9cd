"""Which settings make a task, which make a variant of it, and which make no difference."""

import json
from collections.abc import Mapping
from typing import Any

from experiments.commands.compare.reading.formats import Audited, Config
from experiments.settings.roles import changes_of, essentials

Settings = dict[str, Any]  # flat, with dotted keys

HASH = "#sha256"  # ends the key that holds the hash of a user's file
MODULE = "module."  # begins the key that holds the hash of a module which the user's code imported
DATA = "data."  # and that of a file which it read


def split(config: Config | Audited, sources: Mapping[str, Any]) -> tuple[Settings, Settings]:
    """The settings of the task, and those of the variant.

    The discount is the variant's: an undiscounted score means the same whatever the learner's discount.
    """
    flat = flatten(essentials(config.model_dump())) | {key + HASH: digest for key, digest in sources.items()}
    task: Settings = {}
    variant: Settings = {"shaping": sorted(config.shaping)}
    flat.pop("reward.form", None)  # Each term holds its own.
    if not any(flat.get(f"shaping.{name}.form") == "advice" for name in config.shaping):
        flat = {key: value for key, value in flat.items() if not key.startswith("reward.advice.")}
    for key, value in flat.items():
        changes = "variant" if key == "gamma" else changes_of(key.removesuffix(HASH), value)
        if key != "shaping" and changes != "run":
            (task if changes == "task" else variant)[key] = value
    return task, variant


def objective(task: Settings, variant: Settings) -> str:
    """Equal for an audit and the runs that it speaks for.

    Normalised rewards no longer telescope, so a verdict reached without them does not carry over.
    """
    shaping = {
        key: value
        for key, value in variant.items()
        if key.split(".")[0] in ("shaping", "reward") and key != "reward.terms"
    }
    task = {key: value for key, value in task.items() if not key.startswith(DATA)}  # An audit has its own.
    return fingerprint(
        [task | {"gamma": variant.get("gamma")}, shaping, bool(variant.get("env.normalize_reward"))]
    )


def fingerprint(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def differences(ours: Settings, theirs: Settings) -> list[str]:
    """The keys outside `shaping` on which two variants differ. A module counts only if both imported it."""
    keys = sorted(key for key in ours | theirs if key.split(".")[0] != "shaping")
    keys = [key for key in keys if not key.startswith((MODULE, DATA)) or (key in ours and key in theirs)]
    return [key for key in keys if fingerprint(ours.get(key)) != fingerprint(theirs.get(key))]


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = plain(value)
    return flat


def plain(value: Any) -> Any:
    """A value that strict JSON can hold, in one spelling: `scale=1` and `scale=1.0` are one setting."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if abs(value) < float("inf") else str(value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return value if value is None or isinstance(value, int | str) else str(value)
