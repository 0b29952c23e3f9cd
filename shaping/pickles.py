"""Pickles that outlive a release: new ones name only public classes, and old ones find those that moved."""

import io
import pickle
from typing import Any

import cloudpickle

import shaping

_MOVED = {
    "shaping.term": "shaping.terms.base",
    "shaping.potential": "shaping.terms.potential",
    "shaping.forms": "shaping.terms.forms",
    "shaping.flawed": "shaping.terms.flawed",
    "shaping.learned": "shaping.terms.learned",
    "shaping.schedule": "shaping.terms.schedule",
    "shaping.intrinsic": "shaping.terms.intrinsic",
    "shaping.limits": "shaping.reward.constraint",
    "shaping.info": "shaping.envs.info",
    "shaping.columns": "shaping.envs.columns",
}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A user's class names its base class, such as `Bonus`, as an attribute of the package."""

    def reducer_override(self, value: Any) -> Any:
        name = value.__name__ if isinstance(value, type) and value.__module__.startswith("shaping.") else ""
        if name and getattr(shaping, name, None) is value:
            return getattr, (shaping, name)
        return super().reducer_override(value)


class Unpickler(pickle.Unpickler):
    """Where there is no GPU, a GPU's tensors come to the CPU."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            import torch

            if not torch.cuda.is_available():
                return lambda data: torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)
        head = ".".join(module.split(".")[:2])
        return super().find_class(module.replace(head, _MOVED.get(head, head), 1), name)
