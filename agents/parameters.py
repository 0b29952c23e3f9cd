"""A working copy of a network's weights in one flat array, and Adam on it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents import kernels
from agents.kernels import Array, F

_MOMENTS = {"exp_avg": 2, "exp_avg_sq": 3}


class FlatParameters:
    """Weights, gradients and Adam's two moments, as the four rows of one array.

    Torch's weights stay where they are and remain the truth: `read` takes up whatever was done to them,
    and `write` hands the result back. Only the optimiser's state is pointed at this array.

    Each of `views` is indexed as (inputs, outputs). With `by_input` it is stored so too, as a sparse
    first layer needs. Without, it is stored as torch stores it, which is quicker to read and write.
    """

    def __init__(self, weights: Iterable[Tensor], by_input: bool = True) -> None:
        self.weights = list(weights)
        # Torch's memory starts on a cache line, and so then does each row of 16 × k numbers.
        length = 16 * math.ceil(sum(weight.numel() for weight in self.weights) / 16)
        self.rows = torch.zeros(4, length, dtype=torch.float32).numpy()
        self.views: dict[Tensor, list[Array]] = {}
        self.starts: dict[Tensor, int] = {}
        start = 0
        for weight in self.weights:
            shape, pieces = tuple(weight.shape), self.rows[:, start : start + weight.numel()]
            self.views[weight] = [x.reshape(shape[::-1]) if by_input else x.reshape(shape).T for x in pieces]
            self.starts[weight], start = start, start + weight.numel()
        self._ours = [views[0].T for views in self.views.values()]
        self._theirs = [weight.detach().numpy() for weight in self.weights]
        self._their_bytes = [array.ravel().view(np.uint8).data for array in self._theirs]
        self._known_bytes = [bytearray() for _ in self.weights]
        self._by_input = by_input
        self._grads = [np.ascontiguousarray(views[1].T) for views in self.views.values()]
        self._grad_tensors = list(map(torch.from_numpy, self._grads))
        self._steps = np.zeros(len(self.weights), dtype=np.float32)
        self._states: list[dict[str, Tensor]] = []
        self._state_addresses: list[int] | None = None
        self._clip = 1.0
        self.read()

    def is_stale(self) -> bool:
        """Compares the bytes themselves, since torch does not count changes made through `.data`."""
        return self._known_bytes != self._their_bytes

    def read(self) -> None:
        if not self._by_input or self.is_stale():  # A plain copy costs no more than the comparison.
            self._copy(self._theirs, self._ours)

    def write(self) -> None:
        self._copy(self._ours, self._theirs)

    def _copy(self, sources: list[Array], targets: list[Array]) -> None:
        for source, target in zip(sources, targets, strict=True):
            target[...] = source
        if self._by_input:
            for known, theirs in zip(self._known_bytes, self._their_bytes, strict=True):
                known[:] = theirs

    @contextmanager
    def trained_by(self, optimizer: Any) -> Iterator[None]:
        """Within it, `step` may be called. `optimizer` must pass `is_plain_adam`."""
        self.read()
        if _addresses(optimizer) != self._state_addresses:
            self._adopt_state(optimizer)
        self._group = optimizer.param_groups[0]
        try:
            yield
        finally:
            self.write()
            for weight, grad, tensor in zip(self.weights, self._grads, self._grad_tensors, strict=True):
                if self._by_input or self._clip < 1:  # Otherwise `grad` is our own row.
                    np.multiply(self.views[weight][1].T, self._clip, out=grad)
                weight.grad = tensor

    def _adopt_state(self, optimizer: Any) -> None:
        for state in self._states:  # An optimiser that was set aside keeps what it had.
            state.update({name: value.clone() for name, value in state.items()})
        self._states = [optimizer.state[weight] for weight in self.weights]
        for index, (weight, state) in enumerate(zip(self.weights, self._states, strict=True)):
            state["step"] = torch.from_numpy(self._steps)[index].fill_(float(state.get("step", 0)))
            for name, row in _MOMENTS.items():
                moment = state.get(name, torch.zeros(weight.shape))
                state[name] = torch.from_numpy(self.views[weight][row].T).copy_(moment)
        self._state_addresses = _addresses(optimizer)

    def step(self, max_grad_norm: float = math.inf) -> None:
        self._steps += 1
        group = self._group
        limit, rate, first, second, eps = map(
            float, (max_grad_norm, group["lr"], *group["betas"], group["eps"])
        )
        norm = kernels.clipped_adam(self.rows, limit, rate, first, second, eps, int(self._steps[0]))
        if not math.isfinite(norm):
            raise FloatingPointError("the gradient is not finite: training has diverged")
        self._clip = min(float(max_grad_norm) / (norm + 1e-6), 1.0)

    def move_towards(self, other: "FlatParameters", share: float) -> None:
        """Stock's `polyak_update`, between networks of one shape."""
        kernels.blend(self.rows[0], other.rows[0], F(1 - share), F(share))


def _addresses(optimizer: Any) -> list[int]:
    return [tensor.data_ptr() for state in optimizer.state.values() for tensor in state.values()]
