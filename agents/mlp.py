"""A stock policy's MLPs in NumPy, with the backward pass written out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from agents import kernels
from agents.inputs import Bits
from agents.kernels import Array, F
from agents.parameters import FlatParameters
from agents.plain import ACTIVATIONS, activation_of

_FEW_PRODUCTS = 50_000  # Up to here, calling NumPy for each layer takes longer than the arithmetic.


class Mlp:
    """Linear layers, each but perhaps the last followed by tanh, ReLU or ELU, with or without a LayerNorm."""

    def __init__(self, modules: Sequence[Any], parameters: FlatParameters) -> None:
        self._weights = [parameters.views[layer.weight] for layer in modules[::2]]
        self._biases = [parameters.views[layer.bias] for layer in modules[::2]]
        self._activated = len(modules) // 2
        activation, self._norm_eps = activation_of(modules[1] if self._activated else nn.Identity())
        self._kind = ACTIVATIONS.get(activation, kernels.RELU)
        self._kept: list[Any] = []
        self._kept_norms: list[tuple[Array, Array]] = []
        self._flat, starts = parameters.rows[0], parameters.starts
        self._layers = np.array([(len(x.bias), starts[x.weight], starts[x.bias]) for x in modules[::2]])
        self._few_rows = _FEW_PRODUCTS // sum((layer.weight.numel() for layer in modules[::2]), 1)

    def __call__(self, x: Any, keep: bool = False) -> Array:
        """With `keep`, each layer's inputs are remembered for a backward pass."""
        kept, norms = [x], []
        for layer, (weight, bias) in enumerate(zip(self._weights, self._biases, strict=True)):
            if isinstance(x, Bits):
                x = kernels.sparse_forward(x.columns, x.starts, x.rows, weight[0])
            else:
                x = x @ weight[0]
            if layer >= self._activated:
                x += bias[0]
            elif self._norm_eps is None:
                kernels.activate(x, bias[0], self._kind)
            else:
                normed = x
                x, scales = kernels.normalize_and_activate(normed, bias[0], self._norm_eps, self._kind)
                norms.append((normed, scales))
            kept.append(x)
        if keep:
            self._kept, self._kept_norms = kept, norms
        outputs: Array = x
        return outputs

    def few(self, x: Array | Bits) -> Array:
        """As a call, but quicker for a few rows, and rounded otherwise. For weights stored by input."""
        if isinstance(x, Bits) or len(x) > self._few_rows or self._norm_eps is not None:
            return self(x)
        out = np.empty((len(x), len(self._biases[-1][0])), dtype=F)
        kernels.few_forward(self._flat, self._layers, self._kind, x, out)
        return out

    def backward(self, delta: Array) -> None:
        """Set the weights' gradients, given that of the loss with respect to the kept call's outputs."""
        for layer in reversed(range(len(self._weights))):
            (weight, grad), inputs = self._weights[layer][:2], self._kept[layer]
            self._back_activate(delta, layer, slice(None))
            kernels.column_sums(delta, self._biases[layer][1])
            if isinstance(inputs, Bits):
                kernels.sparse_backward(inputs.columns, inputs.starts, inputs.rows, delta, grad)
            elif grad.flags.c_contiguous:
                np.dot(inputs.T, delta, out=grad)
            else:
                np.dot(delta.T, inputs, out=grad.T)
            if layer:
                delta = np.dot(delta, weight.T)

    def input_gradient(self, delta: Array, rows: Array | slice = slice(None)) -> Array:
        """Take `delta` back to these rows of the kept call's inputs. No weight's gradient is touched."""
        for layer in reversed(range(len(self._weights))):
            self._back_activate(delta, layer, rows)
            delta = np.dot(delta, self._weights[layer][0].T)
        return delta

    def _back_activate(self, delta: Array, layer: int, rows: Array | slice) -> None:
        if layer < self._activated:
            kernels.back_activate(delta, self._kept[layer + 1][rows], self._kind)
            if self._kept_norms:
                normed, scales = self._kept_norms[layer]
                kernels.back_normalize(delta, normed[rows], scales[rows])
