"""Mirror a run's metrics to TensorBoard, in the folder `tensorboard` of the run."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from experiments.errors import BadInput
from experiments.storage.run_folder import Rate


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
        self._rate = Rate()

    def log(self, row: Mapping[str, float], images: Mapping[str, Path]) -> None:
        row = {**row, **self._rate(row)}
        for name, file in images.items():
            self._writer.add_image(name, np.asarray(Image.open(file)), row["env_step"], dataformats="HWC")
        for name in row.keys() - {"env_step"}:
            self._writer.add_scalar(name, row[name], row["env_step"])

    def finish(self, result: Mapping[str, Any]) -> None:
        self._writer.close()
