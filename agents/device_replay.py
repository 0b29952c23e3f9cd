"""Keep a replay buffer's observations on the learner's device, so that a minibatch need not be sent."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.inputs import each_part
from agents.kernels import Array

_SHARE_OF_FREE_MEMORY = 0.7


class OnDevice:
    """An array that takes NumPy's rows, and gives tensors. It is pickled as a NumPy array."""

    def __init__(self, empty: Array, device: torch.device) -> None:
        self.shape = empty.shape
        self._tensor = torch.zeros(empty.shape, dtype=getattr(torch, empty.dtype.name), device=device)

    def __len__(self) -> int:
        return len(self._tensor)

    def __getitem__(self, index: Any) -> Tensor:
        return self._tensor[index]

    def __setitem__(self, index: Any, rows: Any) -> None:
        self._tensor[index] = torch.as_tensor(rows).to(self._tensor)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self._tensor.cpu().numpy(),)


def is_on_device(buffer: Any) -> bool:
    stored = getattr(buffer, "observations", None)
    return isinstance(next(iter(stored.values())) if isinstance(stored, dict) else stored, OnDevice)


def free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def move_if_it_fits(buffer: Any, device: torch.device) -> None:
    """For a plain buffer that is still empty."""
    parts = buffer.observations.values() if isinstance(buffer.observations, dict) else [buffer.observations]
    if 2 * sum(part.nbytes for part in parts) <= _SHARE_OF_FREE_MEMORY * free_bytes(device):
        for name in ("observations", "next_observations"):
            setattr(buffer, name, each_part(lambda part: OnDevice(part, device), getattr(buffer, name)))
