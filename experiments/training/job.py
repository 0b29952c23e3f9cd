"""Train the run that a folder holds, with no other process at work on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from experiments.display import say
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.fingerprints import changed_files
from experiments.settings.schema import Settings
from experiments.settings.stored import read_record, read_stored, working_folder
from experiments.storage import run_folder
from experiments.storage.heartbeat import beating
from experiments.storage.wandb_mirror import resolve_mode
from experiments.training import checkpoint
from experiments.training.experiment import build, quick_audit
from experiments.training.loop import Draw, train
from experiments.training.outcome import summary
from shaping import Report


def run_in(
    folder: Path,
    group: str,
    audit: Callable[[Settings, Task], Report] = quick_audit,
    draw: Draw | None = None,
) -> None:
    """Start or continue the run that a sweep has laid out in `folder`."""
    config = read_stored(folder / "config.yaml")
    with held(folder):
        result = read_record(folder)
        if result["status"] != "finished":
            try:
                if changed := changed_files(config, result, working_folder(folder)):
                    raise BadInput(f"{', '.join(changed)} changed since the sweep began")
                experiment = build(config, checkpoint.can_resume(folder), audit)
                mode = resolve_mode(experiment.settings.wandb.mode)
            except (Exception, SystemExit) as error:
                kind = "" if isinstance(error, BadInput) else f"{type(error).__name__}: "
                run_folder.update_result(folder, status="failed", error=f"{kind}{error}")
                raise
            result = train(experiment, config, folder, mode, group, draw)
    say(summary(result))


@contextmanager
def held(folder: Path) -> Iterator[None]:
    lock = run_folder.lock(folder)
    try:
        lock.acquire(timeout=10)  # A job whose sweep was killed takes a moment to notice.
    except Timeout:
        raise BadInput(f"resume=true, but another process is still training {folder}") from None
    try:
        with beating(folder):
            yield
    finally:
        lock.release()
