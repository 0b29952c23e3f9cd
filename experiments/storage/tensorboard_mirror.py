"""Mirror a run's metrics to TensorBoard, in the folder `tensorboard` of the run."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from experiments.errors import BadInput


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise BadInput("tensorboard=true needs the extra: pip install 'shaping-lab[tensorboard]'")


class TensorBoard:
    """A resumed run writes its whole history again, in place of the earlier file."""

    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        for earlier in folder.glob("tensorboard/events.out.tfevents.*"):
            earlier.unlink()
        self._writer = SummaryWriter(folder / "tensorboard", flush_secs=10)

    def log(self, row: Mapping[str, float]) -> None:
        for name in row.keys() - {"env_step"}:
            self._writer.add_scalar(name, row[name], row["env_step"])

    def finish(self, result: Mapping[str, Any]) -> None:
        self._writer.close()
