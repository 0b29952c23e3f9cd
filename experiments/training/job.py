"""Train the run that a folder holds, with no other process at work on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import Timeout

from experiments.display import say
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.fingerprints import changed_files
from experiments.settings.schema import Settings
from experiments.settings.stored import read_record, read_stored, working_folder
from experiments.storage import run_folder
from experiments.storage.wandb_mirror import resolve_mode
from experiments.training import checkpoint
from experiments.training.experiment import build, quick_audit
from experiments.training.loop import train
from shaping import Report


def run_in(folder: Path, group: str, audit: Callable[[Settings, Task], Report] = quick_audit) -> None:
    """Start or continue the run that a sweep has laid out in `folder`."""
    config = read_stored(folder / "config.yaml")
    with held(folder):
        result = read_record(folder)
        if result["status"] != "finished":
            try:
                if changed := changed_files(config, result, working_folder(folder)):
                    raise BadInput(f"{', '.join(changed)} changed since the sweep began")
                experiment = build(config, (folder / checkpoint.NAME).exists(), audit)
                mode = resolve_mode(experiment.settings.wandb.mode)
            except (Exception, SystemExit) as error:
                kind = "" if isinstance(error, BadInput) else f"{type(error).__name__}: "
                run_folder.update_result(folder, status="failed", error=f"{kind}{error}")
                raise
            result = train(experiment, config, folder, mode, group)
    say(summary(result))


@contextmanager
def held(folder: Path) -> Iterator[None]:
    lock = run_folder.lock(folder)
    try:
        lock.acquire(timeout=10)  # A job whose sweep was killed takes a moment to notice.
    except Timeout:
        raise BadInput(f"resume=true, but another process is still training {folder}") from None
    try:
        yield
    finally:
        lock.release()


def summary(result: dict[str, Any]) -> str:
    line = f"{result['status'].capitalize()} at step {result['steps']:,}, after {result['seconds']:.1f} s."
    if not (scores := result["eval"]):
        return f"{line} The model is saved; resume=true continues."
    parts = [f"base return {scores['base_return']:.4g}"]
    parts += [f"success rate {scores['success_rate']:.0%}"] if scores["success_rate"] is not None else []
    if scores.get("success_once", scores["success_rate"]) != scores["success_rate"]:
        parts[-1] += f" on the last step, and {scores['success_once']:.0%} on any step"
    verdict = result["verdict"] or "not audited"
    line += f" Over {len(scores['returns'])} episodes: {', '.join(parts)}."
    if cut := scores.get("cut_episodes"):
        line += f" {cut} of them were cut short by eval.max_steps."
    if met := result.get("eval_levels_trained_on"):
        line += f" The levels of {met} of them also occurred in training."
    if sums := [
        f"{key.removeprefix('terms/')} {value:.4g}"
        for key, value in scores.items()
        if key.startswith("terms/")
    ]:
        line += f" Unscaled sums of the terms: {', '.join(sums)}."
    if "floor_share" in result:
        line += f" The floor changed {result['floor_share']:.1%} of training's steps."
    for name, it in result.get("limits", {}).items():
        bounds = " and ".join(f"{side} {it[side]:g}" for side in ("min", "max") if it[side] is not None)
        value = "unknown" if it["value"] is None else f"{it['value']:.4g}"
        line += f" Limit {name} {'is met' if it['met'] else 'is NOT met'}: {value} per {it['per']},"
        line += f" against {bounds}, at a price of {it['price']:.3g}."
    if "regret" in scores:
        line += f" Exact discounted value {scores['exact_value']:.4g}: regret {scores['regret']:.4g}"
        line += f" against the Bayes-optimal {scores['bayes_value']:.4g}."
    return f"{line} Verdict: {verdict}."
