"""Instances of a Gymnasium environment, for an engine to step. A subclass may hold them in subprocesses."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from shaping.envs.masks import masks_of
from shaping.errors import SimulatorFailed

Make = Callable[[], Any]
"""It makes an environment, or a `Batch` that stands for one."""


class EnvGroup:
    """Stepped one after another."""

    def __init__(self, envs: list[Any]) -> None:
        self.envs = envs

    @staticmethod
    def of(make: Make, n: int) -> "EnvGroup":
        group = EnvGroup([])
        with ExitStack() as made:  # If one cannot be made, the others are closed.
            made.callback(group.close)
            group.envs.extend(make() for _ in range(n))
            made.pop_all()
        return group

    def spaces(self) -> Any:
        return self.envs[0].observation_space, self.envs[0].action_space

    def reset(self, index: int, seed: int | None) -> Any:
        try:
            return self.envs[index].reset(seed=seed)[0]
        except SystemExit as error:
            raise SimulatorFailed(f"the environment called sys.exit({error.code!r}) in reset") from error

    def step(self, actions: Sequence[Any]) -> list[Any]:
        try:
            return [env.step(action) for env, action in zip(self.envs, actions, strict=True)]
        except SystemExit as error:
            raise SimulatorFailed(f"the environment called sys.exit({error.code!r}) in step") from error

    def step_one(self, index: int, action: Any) -> Any:
        return (*self.envs[index].step(action)[:4], {})

    def masks_of(self, index: int) -> Any:
        return masks_of(self.envs[index])

    def call(self, index: int, method: str, *arguments: Any) -> Any:
        return getattr(self.envs[index], method)(*arguments)

    def render(self, index: int) -> Any:
        env = self.envs[index]
        return env.render() if env.render_mode == "rgb_array" else None

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()
