"""What the three learners share: a faster path that is found anew whenever the user changes the model."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor, nn

from agents.plain import hooks_of

Path = TypeVar("Path")


class Tunable(BaseAlgorithm, Generic[Path]):
    """Torch's modules and optimisers are the model. A path only works for them, so it is never stored."""

    _found: "tuple[_Watch, Path | None] | None" = None
    _tuning = True

    @property
    def tuned(self) -> bool:
        """Whether the model, as it is now, trains on a faster path. Set it to False for the stock one."""
        return self._training_path() is not None

    @tuned.setter
    def tuned(self, allowed: bool) -> None:
        self._tuning = allowed

    def _parts(self) -> list[Any]:
        """The modules, tensors and other objects on which `_new_path` depends."""
        raise NotImplementedError

    def _new_path(self) -> Path | None:
        raise NotImplementedError

    def _can_train(self, path: Path) -> bool:
        raise NotImplementedError

    def _acting_path(self) -> Path | None:
        if not self._tuning:
            return None
        parts = self._parts()
        if self._found is None or not self._found[0].is_unchanged(parts):
            self._found = _Watch(parts), None if self._would_skip_a_class() else self._new_path()
        return self._found[1]

    def _training_path(self) -> Path | None:
        path = self._acting_path()
        return path if path is not None and self._can_train(path) else None

    def _would_skip_a_class(self) -> bool:
        """In `class Mine(agents.PPO, Other)`, only the stock path calls the methods of `Other`."""
        order = type(self).__mro__
        return any(
            vars(kind).keys() & {"train", "collect_rollouts", "predict"}
            for kind in order[order.index(Tunable) :]
            if not kind.__module__.startswith("stable_baselines3.")
        )

    def _update_info_buffer(self, infos: Any, dones: Any = None) -> None:
        if not hasattr(infos, "cuts"):  # Those that are held as arrays have no episodes to report.
            super()._update_info_buffer(infos, dones)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_found", "_tuning"]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_found": None}


class _Watch:
    """Notices a part, layer or weight that was replaced or moved, and a new hook or method.

    It is asked at every step, so it keeps lists that Python compares without a loop of ours.
    """

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts  # What is held here cannot pass its id on to a new object.
        modules = {module for part in parts if isinstance(part, nn.Module) for module in part.modules()}
        self._hooks = list({id(hooks): hooks for module in modules for hooks in hooks_of(module)}.values())
        self._attributes = [vars(piece) for piece in (*modules, *parts) if hasattr(piece, "__dict__")]
        self._attributes += [module._parameters for module in modules if module._parameters]
        self._children = [module._modules for module in modules if module._modules]
        self._seen_children = [dict(children) for children in self._children]
        slots = [(module._parameters, name) for module in modules for name in module._parameters]
        self._owners, self._names = [owner for owner, _ in slots], [name for _, name in slots]
        self._held = list(map(dict.get, self._owners, self._names))
        self._tensors = [piece for piece in (*self._held, *parts) if isinstance(piece, Tensor)]
        self._seen = self._signature(parts)

    def _signature(self, parts: Sequence[Any]) -> list[Any]:
        return [
            any(self._hooks),
            *map(id, parts),
            *map(len, self._attributes),
            *map(id, map(dict.get, self._owners, self._names)),
            *map(Tensor.data_ptr, self._tensors),
        ]

    def is_unchanged(self, parts: Sequence[Any]) -> bool:
        return self._signature(parts) == self._seen and self._children == self._seen_children
