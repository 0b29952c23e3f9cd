"""The few operations in which NumPy arrays and torch tensors differ. The rest is the array API."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray


def is_tensor(value: Any) -> bool:
    """It needs no import of torch."""
    return type(value) is not np.ndarray and hasattr(type(value), "detach")


def namespace(array: Any) -> Any:
    """NumPy is its own namespace, which saves a call on every operation."""
    return np if type(array) is np.ndarray or not is_tensor(array) else array_namespace(array)


def as_numpy(value: Any, dtype: Any = None) -> NDArray[Any]:
    """A new array, also of a tensor on any device."""
    return np.array(value.detach().cpu().numpy() if is_tensor(value) else value, dtype)


def copy_of(array: Any) -> Any:
    return array.detach().clone() if is_tensor(array) else np.array(array)


def like(reference: Any, array: Any) -> Any:
    """`array` as the kind of array that `reference` is, on its device. It is copied only if need be."""
    if type(reference) is type(array) is np.ndarray:
        return array
    if is_tensor(reference):
        own = array if is_tensor(array) else namespace(reference).asarray(np.array(array), device="cpu")
        return own.to(reference.device, non_blocking=not reference.is_cpu)  # The host need not wait for it.
    return as_numpy(array) if is_tensor(array) else array


def may_hold(flags: Any) -> bool:
    """Whether any may be set. A tensor is not read, since the host would have to wait for its device."""
    return is_tensor(flags) or bool(flags.any())


def where_rows(rows: Any, chosen: Any, others: Any) -> Any:
    """`where` along the first axis. `chosen` may be one number."""
    chosen = chosen if np.isscalar(chosen) else like(others, chosen)
    return namespace(others).where(like(others, rows).reshape(-1, *[1] * (others.ndim - 1)), chosen, others)


def add_moments(statistics: Any, batch: Any) -> None:
    """`RunningMeanStd.update` for a tensor. The statistics become tensors too."""
    xp, before, count = namespace(batch), statistics.count, len(batch)
    mean, share = like(batch, statistics.mean), count / (before + count)
    shift = xp.mean(batch, axis=0) - mean
    variance = (1 - share) * (like(batch, statistics.var) + share * shift**2) + share * xp.var(batch, axis=0)
    statistics.mean, statistics.var, statistics.count = mean + share * shift, variance, before + count


def as_floats(array: Any) -> Any:
    """A new array of float64, of the same kind."""
    if not is_tensor(array):
        return np.array(array, float)
    xp = namespace(array)
    return xp.astype(array.detach(), xp.float64)


def zeros(reference: Any, shape: tuple[int, ...]) -> Any:
    """Of float64, and of the kind that `reference` is."""
    xp = namespace(reference)
    return xp.zeros(shape, dtype=xp.float64, device=reference.device)
