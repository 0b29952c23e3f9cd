"""A stock policy's perceptrons in NumPy, with the backward pass written out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from agents import kernels
from agents.inputs import Bits
from agents.kernels import Array
from agents.parameters import FlatParameters


class Mlp:
    """Linear layers, each followed by tanh or ReLU, except perhaps the last."""

    def __init__(self, modules: Sequence[Any], parameters: FlatParameters) -> None:
        self._weights = [parameters.views[layer.weight] for layer in modules[::2]]
        self._biases = [parameters.views[layer.bias] for layer in modules[::2]]
        self._activated = len(modules) // 2
        self._tanh = any(isinstance(module, nn.Tanh) for module in modules)
        self._kept: list[Any] = []

    def __call__(self, x: Any, keep: bool = False) -> Array:
        """With `keep`, each layer's inputs are remembered for a backward pass."""
        kept = [x]
        for layer, (weight, bias) in enumerate(zip(self._weights, self._biases, strict=True)):
            if isinstance(x, Bits):
                x = kernels.sparse_forward(x.columns, x.starts, x.rows, weight[0])
            else:
                x = x @ weight[0]
            if layer < self._activated:
                kernels.activate(x, bias[0], self._tanh)
            else:
                x += bias[0]
            kept.append(x)
        if keep:
            self._kept = kept
        outputs: Array = x
        return outputs

    def backward(self, delta: Array) -> None:
        """Set the weights' gradients, given that of the loss with respect to the kept call's outputs."""
        for layer in reversed(range(len(self._weights))):
            (weight, grad), inputs = self._weights[layer][:2], self._kept[layer]
            if layer < self._activated:
                kernels.back_activate(delta, self._kept[layer + 1], self._tanh)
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
            if layer < self._activated:
                kernels.back_activate(delta, self._kept[layer + 1][rows], self._tanh)
            delta = np.dot(delta, self._weights[layer][0].T)
        return delta
