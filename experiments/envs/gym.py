"""Any Gymnasium environment."""

import ctypes.util
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

import psutil

from experiments.envs import contract
from experiments.envs.making import Maker, privileged_space
from experiments.envs.making import make as make
from experiments.envs.sharing import Sharing, sharing_of
from experiments.envs.users_task import UsersTask
from experiments.envs.workers import Workers
from experiments.errors import BadInput
from experiments.settings.schema import SUCCESS, Settings
from shaping.envs.engine import Engine
from shaping.envs.group import EnvGroup
from shaping.envs.masks import masks_of
from shaping.envs.simulator import SimulatorEngine
from shaping.exact.mdp import FiniteMDP
from shaping.exact.tables import table_of, time_limit_of
from shaping.randomness import private_randomness
from shaping.step import Array

_HEAVY = 100 * 2**20  # Bytes.
_PYGAME_FAMILIES = tuple(f"gymnasium.envs.{name}" for name in ("classic_control", "box2d", "toy_text"))


class GymTask(UsersTask):
    evaluation_envs = 10  # A simulator can be heavy.
    has_compiled = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        own = self.settings
        plain = (
            not (own.objective or own.privileged or own.wrappers or own.processes) and own.success == SUCCESS
        )
        self.choose_engine(self.has_compiled and plain and set(own.kwargs) <= {"max_episode_steps"})
        with private_randomness(0), closing(Maker(own).plain()) as env:
            contract.refuse_running_statistics(env)
            contract.check_contract(env, own.id, own.success)
            self.masked = masks_of(env) is not None
            self.horizon = time_limit_of(env)
            self._draws = "rgb_array" in env.metadata.get("render_modes", ())
            self._module = type(env.unwrapped).__module__
            space, self.action_space = env.observation_space, env.action_space
            self._space = privileged_space(env, own.privileged) if own.privileged else None
        self.show(space, self._space or space)

    def envs_to_evaluate(self, settings: Settings, final: bool = True) -> int:
        """A simulator that trains with one instance a process may not bear a second."""
        alone = settings.env.name == "gym" and (settings.n_envs == 1 or settings.env.processes > 0)
        return settings.n_envs if alone else self.evaluation_envs

    def supports_parallel_envs(self) -> bool:
        """Not if they may share a simulator, or if each starts a program or takes much memory."""
        if self.sharing != "nothing":
            return False
        process = psutil.Process()
        memory, children = process.memory_info().rss, len(process.children())
        with private_randomness(0), closing(self._maker()()) as env:
            env.reset(seed=0)
            return len(process.children()) <= children and process.memory_info().rss < memory + _HEAVY

    def _maker(self, **more: Any) -> Maker:
        return Maker(self.settings, self._space, **more)

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        return self._engine(EnvGroup.of(self._maker(), n), n, training)

    def spread_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        """Envs that may share a simulator get a process each. One that trains alone can stay here."""
        processes = self.settings.processes
        if self.sharing == "machine" and n > 1:
            raise BadInput(
                f"two instances of {self.settings.id} disturb each other even in separate processes, as when "
                "both use one port or file: give each its own, or set n_envs=1"
            )
        if self.sharing == "process" and (n > 1 or not training):
            processes = n
        if not processes:
            return self.make_engine(n, reads, training)
        return self._engine(Workers(self._maker(), n, processes), n, training)

    def trial_engine(self) -> Engine:
        return self.unscored(SimulatorEngine(EnvGroup.of(self._maker(), 1), 1))

    def _engine(self, num_envs: EnvGroup, n: int, training: bool = False) -> Engine:
        return self.scored(SimulatorEngine(num_envs, n, not training), training)

    @cached_property
    def takes_large_seeds(self) -> bool:
        return self._module.startswith("gymnasium") or contract.takes_large_seeds(self._maker())

    @property
    def _is_known(self) -> bool:
        own_wrappers = any("gymnasium." not in str(entry) for entry in self.settings.wrappers)
        return (
            self._module.startswith(("gymnasium.", "gymnasium_robotics.", "highway_env."))
            and not own_wrappers
        )

    @cached_property
    def sharing(self) -> Sharing:
        return "nothing" if self._is_known else sharing_of(self._maker())

    @cached_property
    def seed_decides_the_episode(self) -> bool:
        if self._is_known:
            return True
        with private_randomness(0), suppress(Exception), closing(self.trial_engine()) as env:
            return contract.seed_decides_the_start(env) and contract.seed_repeats_the_episode(env)
        return False  # Training will meet that error, and report it.

    def _drops_frames(self, key: str) -> bool:
        if self._is_known and not self.settings.wrappers:
            return False
        with private_randomness(0), closing(self._maker().plain()) as env:
            return contract.drops_frames(env, key)

    def drawing_engine(self) -> Engine:
        """A renderer that may crash, as OpenGL does with no display, gets a process of its own."""
        make = self._maker(render_mode="rgb_array") if self._draws else self._maker()
        apart = self._draws and not self._module.startswith(_PYGAME_FAMILIES)
        group = Workers(make, 1, 1, headless()) if apart else EnvGroup.of(make, 1)
        return self.unscored(SimulatorEngine(group, 1))

    def picture_of(self, engine: Any, state: int) -> Array | None:
        world: Any = engine.envs[0].unwrapped if self._module.startswith(_PYGAME_FAMILIES) else None
        if not hasattr(world, "s"):  # Where Gymnasium's table environments keep their state.
            return None
        world.s = state
        picture: Array | None = engine.picture(0)
        return picture

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        if self.settings.objective or self.settings.privileged or self.masked:  # A table holds none.
            return iter(())
        with closing(self._maker()()) as env:
            table = table_of(env, max_states)
        return iter([table] if table else [])


def headless() -> dict[str, str]:
    """The OpenGL library with which MuJoCo can draw where there is no display."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"}:
        return {}
    library = next(filter(ctypes.util.find_library, ("OSMesa", "EGL")), None)
    return {"MUJOCO_GL": library.lower()} if library else {}
