"""Replay a function of tensors as a CUDA graph, which takes one launch in place of hundreds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from agents.plain import hooks_of

_WARM_UPS = 2
_LIBRARIES = ("torch.", "stable_baselines3.")


class Graphed:
    """The function must change nothing, draw no random number, and read only its inputs and fixed tensors.

    So warming up leaves no trace, and a replay gives what a call would. Each shape of inputs has its own
    graph. The next call overwrites the outputs.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graphs: dict[tuple[Any, ...], tuple[Callable[[], None], list[Tensor], Any]] = {}

    def __call__(self, *inputs: Any) -> Any:
        given = tree_leaves(inputs)
        if (shapes := tuple((tensor.shape, tensor.dtype) for tensor in given)) not in self._graphs:
            static = tree_map(Tensor.clone, inputs)
            replay, outputs = _capture(lambda: self._function(*static), given[0].device)
            self._graphs[shapes] = replay, tree_leaves(static), outputs
        replay, targets, outputs = self._graphs[shapes]
        for target, tensor in zip(targets, given, strict=True):
            target.copy_(tensor)
        replay()
        return outputs


def _capture(function: Callable[[], Any], device: torch.device) -> tuple[Callable[[], None], Any]:
    with torch.cuda.device(device), _tf32():
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UPS):
                function()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            outputs = function()
    return graph.replay, outputs


@contextmanager
def _tf32() -> Iterator[None]:
    """A graph keeps the kernels that were chosen as it was captured."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def can_capture(policy: nn.Module) -> bool:
    """Only layers that are known to be pure: none of the user's, no hook, no dropout and no running mean."""
    return not any(True for _ in policy.buffers()) and all(
        type(module).__module__.startswith(_LIBRARIES)
        and not isinstance(module, nn.modules.dropout._DropoutNd | nn.RReLU)
        and not any(hooks_of(module))
        for module in policy.modules()
    )
