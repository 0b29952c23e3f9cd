"""The `compare` command."""

from experiments.commands.compare import compare
from experiments.errors import BadInput, unknown
from experiments.settings.overrides import folders_and_overrides, values
from experiments.settings.schema import checked
from experiments.storage.run_folder import new_folder

_KEYS = ("out", "metric", "threshold", "figures")


def main(overrides: list[str]) -> int:
    folders, settings = folders_and_overrides(overrides)
    chosen = values(settings)
    for key in chosen.keys() - set(_KEYS):
        if not key.startswith("wandb."):
            raise unknown(f"setting {key} for compare", key, _KEYS)
    threshold: float | None = checked(float | None, chosen.get("threshold"), "threshold")
    figures = checked(bool, chosen.get("figures", True), "figures")
    out = new_folder(chosen.get("out", "runs"), "compare")
    try:
        compare(
            folders,
            out,
            threshold=threshold,
            figures=figures,
            metric=str(chosen.get("metric", "base_return")),
        )
    except BadInput:
        out.rmdir()
        raise
    print(out)
    return 0
