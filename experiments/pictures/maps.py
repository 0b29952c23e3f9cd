"""maps.png: where training and the trained policy went, and what each term gives there."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from experiments.display import warn
from experiments.pictures.deadline import Deadline
from experiments.pictures.heatmap import LEGEND, Grid, Panel, sheet
from experiments.storage.run_folder import atomic
from experiments.storage.visits import Visits, cell_widths
from experiments.training.evaluator import Evaluator
from experiments.training.positions import Position, walls_change
from experiments.training.terms import reward_spec
from experiments.training.trained_terms import AsTrained, bonus_in
from shaping import NeuralBonus, Term
from shaping.envs.masks import allowed
from shaping.randomness import private_randomness
from shaping.reward.manager import RewardManager
from shaping.reward.spec import RewardSpec, TermSpec
from shaping.rollout import Act, Policy, rollout
from shaping.step import Array, Flags, Floats, Obs

_FEWEST_EPISODES, _LONGEST_EPISODE = 8, 1000
_STAGES_SHOWN, _STEPS_OF_A_PHASE = 4, 25


def write_maps(
    evaluator: Evaluator,
    policy: Policy,
    trained: Mapping[str, Term],
    run: Path | None,
    path: Path,
    deadline: Deadline,
) -> bool:
    """False if the task has no position. `run` is the folder that holds training's visits."""
    task, seed = evaluator.task, evaluator.seeds[0]
    if not (position := Position.of(task)):
        return False
    is_one_level = walls_change(task, seed)
    tour = _Tour(evaluator, position, trained)
    with private_randomness(seed):
        tour.play(policy, [seed] if is_one_level else evaluator.seeds, deadline)
    points, visits = np.vstack(tour.points), Visits.load(run) if run else Visits()
    if visits.position != " ".join(position.entries) or not run:
        visits = Visits()
    if not (is_known := np.isfinite(points).all(axis=1)).any():
        return False
    plan = None if task.settings.position else task.floor_plan(seed)
    grid = _grid(points[is_known], visits, plan, position)
    counts = grid.sums(points[is_known & np.concatenate(tour.is_own)])
    panels = [Panel(f"Visits in {tour.episodes} episodes", _or_nan(counts), plan, counts.max())]
    for title, parts in tour.values.items():
        rows = is_known & np.isfinite(values := np.concatenate(parts))
        means = grid.sums(points[rows], values[rows]) / _or_nan(grid.sums(points[rows]))
        panels.append(Panel(title, means, plan))
    where = f" on the level of seed {seed}" * is_one_level
    means_of = " Terms show the mean over the steps that ended in a cell, random detours included."
    heading = f"The trained policy{where}.{means_of * bool(tour.values)}"
    sections = _of_training(visits, grid, plan if visits.level < 0 else task.floor_plan(visits.level))
    sections |= {heading: panels, f"Pale grey cells have no visit.{f' {LEGEND}' * (plan is not None)}": []}
    with atomic(path) as file:
        sheet(sections, grid).save(file, "PNG")
    return True


def _or_nan(counts: Floats) -> Floats:
    return np.where(counts > 0, counts, np.nan)


def _grid(points: Floats, visits: Visits, plan: Array | None, position: Position) -> Grid:
    if plan is not None:
        return Grid(np.zeros(2), np.ones(2), plan.shape, position.axes)
    points = np.vstack([points, visits.corners])
    widths = np.maximum(visits.widths, cell_widths(points))
    cells = np.floor(points / widths)
    width, height = np.ptp(cells, axis=0).astype(int) + 1
    return Grid(cells.min(axis=0) * widths, widths, (width, height), position.axes)


def _of_training(visits: Visits, grid: Grid, plan: Array | None) -> dict[str, list[Panel]]:
    if not len(ends := np.unique(visits.steps)):
        return {}
    most, panels = grid.sums(visits.corners, visits.counts).max(), []
    for end in ends[np.unique(np.linspace(0, len(ends) - 1, _STAGES_SHOWN).round().astype(int))]:
        counts = grid.sums(visits.corners[visits.steps <= end], visits.counts[visits.steps <= end])
        title = f"Up to step {end:,}: {np.count_nonzero(counts):,} cells"
        panels.append(Panel(title, _or_nan(counts), plan, most))
    where = f", in one episode of each evaluation, on the level of seed {visits.level}" * (visits.level >= 0)
    return {f"Visits during training{where}.": panels}


class _Tour:
    """Episodes of the policy. Every second one takes random detours, so that the terms are seen widely."""

    def __init__(self, evaluator: Evaluator, position: Position, trained: Mapping[str, Term]) -> None:
        self._evaluator, self._position, self._trained = evaluator, position, trained
        self.points: list[Floats] = []
        self.is_own: list[Flags] = []
        self.values: dict[str, list[Floats]] = defaultdict(list)
        self.episodes, self._has_terms = 0, True

    def play(self, policy: Policy, seeds: list[int], deadline: Deadline) -> None:
        engine, levels, n = self._evaluator.engine, itertools.cycle(seeds), self._evaluator.num_envs
        for first in range(0, math.ceil(_FEWEST_EPISODES / n) * n, n):
            batch, is_own = list(itertools.islice(levels, n)), np.arange(first, first + n) % 2 == 0
            act, manager = self._with_detours(policy(batch), ~is_own), None
            self.episodes += int(is_own.sum())
            for step, running in rollout(engine, act, itertools.cycle(batch), _LONGEST_EPISODE):
                deadline.check()
                self.points.append(self._position.points(step)[running])
                self.is_own.append(is_own[running])
                try:
                    if manager is None and self._has_terms:
                        manager = RewardManager(self._shown(), self._evaluator.context(n))
                        manager.reset(step.obs, np.ones(n, bool))
                    if manager is not None and self._has_terms:
                        manager.reward(step)
                        for title, values in self._figures(manager, step.terminated):
                            self.values[title].append(values[running])
                except Exception as error:  # The visits need none of the terms.
                    self._has_terms, self.values = False, {}
                    warn(f"the maps leave terms out: {error}")

    def _shown(self) -> RewardSpec:
        """At their full scale. A bonus is shown raw: what a form takes back later belongs to no place."""
        shown = {}
        for name, entry in reward_spec(self._evaluator.settings, self._evaluator.task).terms.items():
            term = self._trained.get(name, entry.term)
            inner = bonus_in(term) or term
            if name in self._trained and isinstance(inner, NeuralBonus):
                inner = inner.frozen()
            shown[name] = TermSpec(AsTrained(inner) if name in self._trained else inner, entry.scale or 1.0)
        return RewardSpec(shown)

    @staticmethod
    def _figures(manager: RewardManager, terminated: Flags) -> Iterator[tuple[str, Floats]]:
        potentials = manager.potentials(manager.last_weights)
        for name, reward in zip(manager.terms, manager.last_rewards[1:], strict=True):
            if name in potentials:  # A terminal state's is 0 by rule, a fall that would hide all the rest.
                yield f"{name}: its potential", np.where(terminated, np.nan, potentials[name])
                yield (
                    f"{name}: its reward per step, but for terminal steps",
                    np.where(terminated, np.nan, reward),
                )
            else:
                yield f"{name}: its reward per step", reward

    def _with_detours(self, act: Act, may_stray: Flags) -> Act:
        space, steps, strays = self._evaluator.engine.action_space, itertools.count(), may_stray.copy()
        space.seed(0)
        pool, chances = np.array([space.sample() for _ in range(256)]), np.random.random(len(may_stray))

        def mixed(obs: Obs, masks: Array | None) -> Array:
            if next(steps) % _STEPS_OF_A_PHASE == 0:
                strays[:] = may_stray & (np.random.random(len(strays)) < np.sqrt(chances))
            actions = np.array(act(obs, masks))
            actions[strays] = pool[np.random.randint(len(pool), size=strays.sum())]
            for env in np.flatnonzero(strays) if masks is not None else ():
                actions[env] = allowed(space, masks[env], actions[env])  # type: ignore[index]
            return actions

        return mixed
