"""What the runner needs to know about a task."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from experiments.envs.sharing import Sharing
from experiments.errors import BadInput
from experiments.settings.roles import role_of
from experiments.settings.schema import Settings
from shaping.envs.engine import Engine
from shaping.envs.info import InfoKey
from shaping.exact.mdp import FiniteMDP
from shaping.history import Bonus
from shaping.step import Array, Infos, Step
from shaping.terms.base import View
from shaping.terms.native import Native, NativeBonus


class Task:
    """One choice of `env`. A subclass makes its engines, and offers its built-in functions."""

    horizon: int | None = None
    compiled = False
    """Whether a compiled engine will run it, and not instances of the upstream environment."""
    view: View | None = None
    """What the policy sees, where that is not the observation as it comes."""
    grid: dict[str, int] | None = None
    """Where the view is bits that begin with a grid: its `side` and `channels`, and the `frame_size`."""
    position: tuple[str, str] | None = None
    """The task's own `env.position`."""
    axes: tuple[str, str] | None = None
    """The names of those two."""
    seen: Any = None
    """On a simulator, the space of what the policy sees, with or without a view."""
    action_space: Any = None
    """On a simulator, its own."""
    has_frames = False
    """Whether the policy sees grey or stacked pictures, which `env.flatten_frames` is about."""
    evaluation_envs = 128
    gauges: tuple[str, ...] = ()
    """Observation keys whose mean over time is logged."""
    bayes_adaptive = False
    is_simulator = False
    """Whether it takes an objective, wrappers and privileged state of the user's."""
    is_batched = False
    device = "cpu"
    """Where the simulator's tensors are."""
    has_tensors = False
    resets_late = False
    trains_on_tensors = False
    """Set it before training's engine is made, which then hands on the simulator's tensors."""
    masked = False
    """Whether it forbids actions, with `action_masks()`."""
    always_ends = False
    """Whether each episode has a time limit, even where there is no one `horizon`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings.env
        self.gamma = settings.gamma
        for key in ("objective", "success", "privileged", "wrappers", "observe"):
            if not self.is_simulator and getattr(settings.env, key) != role_of(f"env.{key}").absent:
                raise BadInput(
                    f"env.{key} is for a Gymnasium environment under env=gym, not env={settings.env.name}"
                )

    @cached_property
    def takes_large_seeds(self) -> bool:
        return True

    @cached_property
    def sharing(self) -> Sharing:
        return "nothing"

    def supports_parallel_envs(self) -> bool:
        """Whether many envs can be had in one process, at no great cost."""
        return True

    def lacks_final_obs(self) -> bool:
        """Whether the simulator may reset without giving an episode's last observation."""
        return False

    @cached_property
    def seed_decides_the_episode(self) -> bool:
        """If not, new instances may all play the same episodes, so only one is evaluated."""
        return True

    def envs_to_evaluate(self, settings: Settings, final: bool = True) -> int:
        return self.evaluation_envs

    def as_evaluated(self) -> Self:
        """The task without what only helps training, such as clipped rewards."""
        return self

    def training_seeds(self, settings: Settings, from_step: int = 0) -> Iterator[int]:
        return training_seeds(settings.seed, settings.env.levels, from_step)

    def trained_on(self, seeds: list[int]) -> set[int] | None:
        """Those of `seeds` whose level `training_seeds` has given too. None if there are no levels."""
        return None

    def choose_engine(self, has_compiled: bool) -> None:
        if self.settings.engine == "compiled" and not has_compiled:
            raise BadInput(f"env.engine=compiled does not cover {self.settings.id}; choose auto or reference")
        self.compiled = has_compiled and self.settings.engine != "reference"

    def make_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        raise NotImplementedError

    def spread_engine(self, n: int, reads: Collection[str] | None, training: bool) -> Engine:
        """The same, over `env.processes` where the task can use them."""
        return self.make_engine(n, reads, training)

    def engine(
        self, n: int, seeds: Iterator[int], reads: Collection[str] | None = None, training: bool = False
    ) -> Engine:
        """`reads` names what the shaping reads, so that costly keys can be left out; None is all."""
        engine = self.spread_engine(n, reads, training)
        engine.seeds = seeds
        engine.bootstrap = self.settings.time_limit == "bootstrap"
        return engine

    def simulator(self) -> Engine:
        """One env, in this process if it can be."""
        return self.make_engine(1, None, False)

    def trial_engine(self) -> Engine:
        """One env, on the environment's own reward."""
        return self.make_engine(1, None, False)

    def drawing_engine(self) -> Engine:
        """One env that can be asked for its `picture`."""
        raise NotImplementedError

    def floor_plan(self, seed: int) -> Array | None:
        """Of a maze: what each cell [x, y] holds as an episode begins, in MiniGrid's numbers."""
        return None

    def picture_of(self, engine: Engine, state: int) -> Array | None:
        """One state of this task's table, drawn by its `drawing_engine`."""
        return None

    def functions(self) -> dict[str, Callable[[Any], Array]]:
        """The functions that `fn` may name."""
        return {}

    def users(self, fn: Any) -> Any:
        """A user's function or `Bonus`, given the arrays that `env.arrays` asks for."""
        if not (self.has_tensors and self.settings.arrays == "native"):
            return fn
        return NativeBonus(fn, self.device) if isinstance(fn, Bonus) else Native(fn, self.device)

    def info_key(self, reference: str, setting: str) -> InfoKey:
        """`info.KEY` as a function of a `Step`."""
        raise BadInput(f"{setting}={reference}: the steps of env={self.settings.name} have no info")

    def info_matches(self, pattern: str) -> dict[str, str]:
        """For each key that a pattern matches, what its `*` stands for, and the key as `info.KEY`."""
        raise BadInput(f"reward.terms={pattern}: the steps of env={self.settings.name} have no info")

    def check_info(self) -> Callable[[Infos], None] | None:
        """What raises where a step's `info` holds a part of the reward that no term reads."""
        return None

    def objective(self) -> Callable[[Step], Any] | None:
        """What counts as the base reward, loaded afresh; None for the environment's own."""
        return None

    def default_function(self, role: str) -> str | None:
        """The name among `functions` for the role of `potential`, `bonus` or `statistic`."""
        return None

    def enumerate(self, seeds: list[int], max_states: int) -> Iterator[FiniteMDP]:
        """The task written out, a level at a time. Empty where that cannot be done."""
        return iter(())

    def exact_scores(self, probabilities: Callable[[Any], Array]) -> dict[str, float]:
        """Figures that need no sampling, given a policy's action probabilities."""
        return {}

    def exact_scores_with_memory(self, act: Callable[[Any, Array], Array]) -> dict[str, float]:
        """The same for a greedy policy that remembers, from all its histories, if those are few enough.

        `act` gets a row for each history, and for each the row of its last call that this one continues.
        """
        return {}


_SEED_RANGE = 2**31
_TRAINING, _EVALUATION, _POOL = 1, 2, 3  # Separate streams from one seed.


def training_seeds(seed: int, pool: int | None, from_step: int = 0) -> Iterator[int]:
    """Episode seeds below 2³¹: from a fixed pool of that many levels, or else always new."""
    rng = np.random.default_rng([seed, _TRAINING, from_step])
    levels = None if pool is None else np.random.default_rng([seed, _POOL]).choice(_SEED_RANGE, pool, False)
    while True:
        yield from (
            rng.integers(_SEED_RANGE, size=256) if levels is None else rng.choice(levels, 256)
        ).tolist()


def evaluation_seeds(seed: int, episodes: int, large: bool = True) -> list[int]:
    """Distinct seeds from 2³¹ up, which training never uses. Unless `large`, the same less 2³¹."""
    first = int(np.random.default_rng([seed, _EVALUATION]).integers(_SEED_RANGE))
    return [_SEED_RANGE * large + (first + episode) % _SEED_RANGE for episode in range(episodes)]
