"""A user's code that is written for the simulator's tensors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from shaping.arrays import as_numpy, is_tensor, like
from shaping.envs.info import ABSENT, Infos
from shaping.history import Bonus
from shaping.step import Flags, Floats, Obs, Step, each, first_part
from shaping.terms.base import Component, Context, one_each


class _NativeInfos(Mapping[str, Any]):
    """A step's `info`, with tensors for arrays."""

    def __init__(self, infos: Infos, reference: Any) -> None:
        self._infos, self._reference = infos, reference

    def __getitem__(self, key: str) -> Any:
        return self.get(key, ABSENT)

    def get(self, key: str, default: Any = None) -> Any:
        value = self._infos.own(key, default)
        if isinstance(value, Infos):
            return _NativeInfos(value, self._reference)
        return like(self._reference, value) if is_tensor(value) or value.dtype.kind in "biuf" else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._infos)

    def __len__(self) -> int:
        return len(self._infos)


def _as_tensors(given: Any, device: str) -> Any:
    """Of a step, or of observations. Evaluation and the audit hold NumPy arrays."""
    import torch

    reference = first_part(given.obs if isinstance(given, Step) else given)
    reference = reference if is_tensor(reference) else torch.empty(0, device=device)
    if not isinstance(given, Step):
        return each(lambda part: like(reference, part), given)
    arrays = {field.name: getattr(given, field.name) for field in fields(given) if field.name != "info"}
    tensors = {
        name: None if array is None else each(lambda part: like(reference, part), array)
        for name, array in arrays.items()
    }
    return replace(given, info=_NativeInfos(given.info, reference), **tensors)  # type: ignore[arg-type]


class Native(Component):
    """Marks a function of a `Step`, or of observations, as one that takes and returns torch tensors.

    Over a simulator of tensors it gets those, and the step stays on its device. Where there are only NumPy
    arrays, as in the audit, they are sent to `device`.
    """

    takes_tensors = True

    def __init__(self, fn: Callable[..., Any], device: str = "cpu") -> None:
        self.fn, self.device = fn, device
        self.__name__ = getattr(fn, "__name__", type(fn).__name__)

    def __call__(self, given: Any, **arguments: Any) -> Any:
        result = self.fn(_as_tensors(given, self.device), **arguments)
        is_native = is_tensor(first_part(given.obs if isinstance(given, Step) else given))
        return as_numpy(result) if is_tensor(result) and not is_native else result


class NativeBonus(Bonus):
    """The same for a user's `Bonus`."""

    takes_tensors = True

    def __init__(self, inner: Bonus, device: str) -> None:
        super().__init__()
        self.inner, self.device = inner, device

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.inner.setup(replace(context, device=self.device))

    def reset(self, obs: Obs, starting: Flags) -> None:
        self.inner.reset(*_as_tensors((obs, starting), self.device))

    def signal(self, step: Step) -> Floats:
        rewards = self.inner(_as_tensors(step, self.device))
        return one_each(rewards, len(step.action), self.inner, step.base_reward)

    def metrics(self) -> dict[str, float]:
        return self.inner.metrics()
