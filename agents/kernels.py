"""Compiled inner loops of the multilayer MLPs. All arrays are float32 and C-contiguous."""

import math
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = np.float32
HALF_LOG_TAU = 0.5 * math.log(math.tau)
RELU, TANH, ELU = range(3)
NOT_A_NUMBER = "the policy gave NaN for an action: an observation or a weight is not finite"

try:
    _CACHE = bool(njit(cache=True)(lambda: None))
except RuntimeError:  # Neither the installation nor the home folder can be written.
    _CACHE = False

kernel = njit(cache=_CACHE, error_model="numpy")
# Sums may be reordered, but NaN and infinity keep their meaning so that divergence is noticed.
# Only for arithmetic within one array: between two, the compiled code picks its loop by their
# addresses, so the rounding, and with it a seed's result, would vary from one process to the next.
_reordering = njit(cache=_CACHE, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")


@kernel
def is_binary(numbers: Array) -> bool:
    flat, other = numbers.ravel(), False
    for index in range(len(flat)):
        other |= (flat[index] != 0) & (flat[index] != 1)
    return not other


@kernel
def ones_of(bits: Array) -> tuple[Array, Array]:
    """The columns of the non-zero entries, row after row, and where each row's columns start."""
    total = 0
    for bit in bits.ravel():
        total += bit != 0
    columns = np.empty(total + 1, dtype=np.uint32)
    starts = np.zeros(len(bits) + 1, dtype=np.int64)
    end = np.uint64(0)
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            columns[end] = column
            end += np.uint64(bits[row, column] != 0)
        starts[row + 1] = end
    return columns, starts


@kernel
def sparse_forward(columns: Array, starts: Array, rows: Array, weight: Array) -> Array:
    out = np.zeros((len(rows), weight.shape[1]), dtype=F)
    for index in range(len(rows)):
        target = out[index]
        entry, end = starts[rows[index]], starts[rows[index] + 1]
        while entry + 4 <= end:  # Four rows a pass save loads and stores of the target.
            a, b = weight[columns[entry]], weight[columns[entry + 1]]
            c, d = weight[columns[entry + 2]], weight[columns[entry + 3]]
            for unit in range(len(target)):
                target[unit] += (a[unit] + b[unit]) + (c[unit] + d[unit])
            entry += 4
        for rest in range(entry, end):
            a = weight[columns[rest]]
            for unit in range(len(target)):
                target[unit] += a[unit]
    return out


@kernel
def sparse_backward(columns: Array, starts: Array, rows: Array, delta: Array, weight_grad: Array) -> None:
    weight_grad[:] = 0
    for index in range(len(rows)):
        for entry in range(starts[rows[index]], starts[rows[index] + 1]):
            column = columns[entry]
            for unit in range(delta.shape[1]):
                weight_grad[column, unit] += delta[index, unit]


@_reordering
def activate(x: Array, bias: Array, kind: int) -> None:
    """x = activation(x + bias), in place."""
    for row in range(len(x)):
        for unit in range(x.shape[1]):
            total = x[row, unit] + bias[unit]
            x[row, unit] = F(0) if total < 0 and kind == RELU else total
    flat = x.ravel()
    if kind == TANH:
        for index in range(len(flat)):
            flat[index] = _tanh(flat[index])
    elif kind == ELU:
        for index in range(len(flat)):
            flat[index] = _elu(flat[index])


@_reordering
def _row_means(a: Array, b: Array) -> tuple[Array, Array]:
    """Each row's mean of a, and of a × b. It only reads them, so no loop is picked by their addresses."""
    means, products = np.empty(len(a), dtype=F), np.empty(len(a), dtype=F)
    for row in range(len(a)):
        total, product = F(0), F(0)
        for unit in range(a.shape[1]):
            total += a[row, unit]
            product += a[row, unit] * b[row, unit]
        means[row], products[row] = total / F(a.shape[1]), product / F(a.shape[1])
    return means, products


@kernel
def normalize_and_activate(x: Array, bias: Array, eps: float, kind: int) -> tuple[Array, Array]:
    """x = LayerNorm(x + bias), in place. Returns the activation of that, and each row's 1 / σ."""
    shifts = _row_means(x, x)[0] + F(bias.mean())
    for row in range(len(x)):
        shift = shifts[row]
        for unit in range(x.shape[1]):
            x[row, unit] += bias[unit] - shift
    scales = F(1) / np.sqrt(_row_means(x, x)[1] + F(eps))
    out = np.empty_like(x)
    for row in range(len(x)):
        scale = scales[row]
        for unit in range(x.shape[1]):
            x[row, unit] *= scale
    flat, activated = x.ravel(), out.ravel()
    if kind == TANH:
        for index in range(len(flat)):
            activated[index] = _tanh(flat[index])
    elif kind == ELU:
        for index in range(len(flat)):
            activated[index] = _elu(flat[index])
    else:
        for index in range(len(flat)):
            activated[index] = F(0) if flat[index] < 0 else flat[index]
    return out, scales


@kernel
def back_normalize(delta: Array, normed: Array, scales: Array) -> None:
    """Take `delta` back through the LayerNorm that gave z: (δ − mean δ − z mean(δ z)) / σ, in place."""
    means, products = _row_means(delta, normed)
    for row in range(len(delta)):
        mean, product, scale = means[row], products[row], scales[row]
        for unit in range(delta.shape[1]):
            delta[row, unit] = (delta[row, unit] - mean - normed[row, unit] * product) * scale


@kernel
def few_forward(flat: Array, layers: Array, kind: int, inputs: Array, out: Array) -> None:
    """A whole MLP in one call. A row of `layers` holds a width, and where weights and bias start."""
    x = inputs
    for layer in range(len(layers)):
        width, start, bias = layers[layer]
        last = layer == len(layers) - 1
        y = out if last else np.empty((len(x), width), dtype=F)
        weight = flat[start : start + x.shape[1] * width].reshape(-1, width)
        for row in range(len(x)):
            _weigh(x[row], weight, y[row])
            if last:
                y[row] += flat[bias : bias + width]
        if not last:
            activate(y, flat[bias : bias + width], kind)
        x = y


@njit(inline="always")
def _weigh(x: Array, weight: Array, target: Array) -> None:
    target[:] = 0
    whole = len(x) - len(x) % 4
    for at in range(0, whole, 4):
        a, b, c, d = x[at], x[at + 1], x[at + 2], x[at + 3]
        for unit in range(len(target)):
            front = a * weight[at, unit] + b * weight[at + 1, unit]
            target[unit] += front + (c * weight[at + 2, unit] + d * weight[at + 3, unit])
    for at in range(whole, len(x)):
        a = x[at]
        for unit in range(len(target)):
            target[unit] += a * weight[at, unit]


@njit(inline="always")
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction, cut after ten terms: within 1e-6 of tanh, and it vectorises."""
    x = F(7.9) if x > F(7.9) else x
    x = F(-7.9) if x < F(-7.9) else x
    s = x * x
    top = F(13749310575) + s * (F(1964187225) + s * (F(64324260) + s * (F(675675) + s * (F(2145) + s))))
    low = F(13749310575) + s * (
        F(6547290750) + s * (F(413513100) + s * (F(7567560) + s * (F(45045) + s * F(66))))
    )
    return x * top / low


@njit(inline="always")
def _elu(x: Any) -> Any:
    """exp(x) − 1 = 2 t / (1 − t) for t = tanh(x / 2), which vectorises where exp does not."""
    half = _tanh(F(0.5) * min(x, F(0)))
    return F(2) * half / (F(1) - half) if x < 0 else x


@kernel
def back_activate(delta: Array, output: Array, kind: int) -> None:
    """Take `delta` back through the activation that gave `output`, in place."""
    flat, y = delta.ravel(), output.ravel()
    if kind == TANH:
        for index in range(len(flat)):
            flat[index] *= F(1) - y[index] * y[index]
    elif kind == ELU:
        for index in range(len(flat)):
            flat[index] *= F(1) + min(y[index], F(0))
    else:
        for index in range(len(flat)):
            flat[index] = flat[index] if y[index] > 0 else F(0)


@kernel
def column_sums(x: Array, out: Array) -> None:
    out[:] = 0
    for row in range(len(x)):
        for unit in range(x.shape[1]):
            out[unit] += x[row, unit]


@kernel
def blend(target: Array, source: Array, keep: Any, take: Any) -> None:
    for index in range(len(target)):
        target[index] = target[index] * keep + source[index] * take


@_reordering
def clipped_adam(
    state: Array, max_norm: float, rate: float, beta1: float, beta2: float, eps: float, step: int
) -> float:
    """`clip_grad_norm_`, then Adam, on rows of weights, gradients and both moments. Returns the norm."""
    weights, grads, means, squares = state[0], state[1], state[2], state[3]
    total = F(0)
    for index in range(len(grads)):
        total += grads[index] * grads[index]
    norm = float(np.sqrt(total))
    if not np.isfinite(norm):  # The weights stay as they were, so that they can be saved.
        return norm
    clip = F(min(max_norm / (norm + 1e-6), 1.0))
    size, correction = F(rate / (1 - beta1**step)), F((1 - beta2**step) ** -0.5)
    keep1, take1, keep2, take2, floor = F(beta1), F(1 - beta1), F(beta2), F(1 - beta2), F(eps)
    for index in range(len(grads)):
        grad = grads[index] * clip
        mean = keep1 * means[index] + take1 * grad
        square = keep2 * squares[index] + take2 * grad * grad
        # The moments of an idle weight would decay into denormal numbers, which are very slow.
        means[index] = F(0) if abs(mean) < F(1e-30) else mean
        squares[index] = F(0) if square < F(1e-30) else square
        weights[index] -= size * mean / (np.sqrt(square) * correction + floor)
    return norm
