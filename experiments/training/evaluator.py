"""Evaluate a policy on the base reward: its own environments, seeds and random stream."""

import itertools
import math
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from experiments.display import warn
from experiments.envs.contract import parts_of
from experiments.envs.task import Task, evaluation_seeds
from experiments.settings.schema import SUCCESS, Settings
from experiments.training.terms import measure_of, names_read, term_spec, unscaled_terms
from experiments.training.trained_policy import TrainedPolicy
from experiments.training.trained_terms import AsTrained, bonus_in
from shaping import Bonus, Context, Step, Term
from shaping.envs.engine import Engine
from shaping.randomness import private_randomness
from shaping.reward.manager import RewardManager, unweighted
from shaping.rollout import Act, Policy, rollout
from shaping.step import Array, Flags, take_step

_SCORES = ("base_return", "discounted_base_return", "success_rate", "success_once", "length")
_LONGEST_EPISODE = 10_000
_STEPS_HELD, _NUMBERS_HELD = 128, 10**7


class Evaluator:
    """Plays the same episodes every time. Terms only look on, so none can leak into the base return."""

    def __init__(self, settings: Settings, task: Task, num_envs: int | None = None) -> None:
        """`num_envs` episodes are played at once."""
        self.settings, self.task = settings, task.as_evaluated()
        self.num_envs, episodes = num_envs or task.envs_to_evaluate(settings), settings.eval.episodes
        self._keeps_state = False
        if task.is_batched:  # Its envs may differ, so each plays the same number of episodes.
            episodes = math.ceil(episodes / self.num_envs) * self.num_envs
            self._keeps_state = not task.seed_decides_the_episode
        elif task.sharing == "machine" or not task.seed_decides_the_episode:
            self.num_envs = 1
        elif task.sharing == "process":
            self.num_envs = min(self.num_envs, settings.n_envs)
        self.num_envs = min(self.num_envs, episodes)
        self.seeds = evaluation_seeds(settings.seed, episodes, task.takes_large_seeds)
        self.watch: Callable[[Step], None] | None = None
        """It is shown each step of the first episode."""

    @cached_property
    def engine(self) -> Engine:
        with private_randomness(self.seeds[0]):
            return self.task.engine(self.num_envs, iter(()), names_read(self.settings, self.task))

    def context(self, n: int) -> Context:
        spaces = self.engine.observation_space, self.engine.action_space
        return Context(n, self.settings.gamma, *spaces, self.task.horizon, self.task.view)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.close()

    def __call__(
        self, model: BaseAlgorithm, normalizer: VecNormalize | None, trained: Mapping[str, Term]
    ) -> dict[str, Any]:
        """`trained` holds the terms as training left them."""
        result = self.scores(self.policy_of(model, normalizer), trained)
        if not (policy := self._trained_policy(model, normalizer)).remembers:
            result |= self.task.exact_scores(policy.probabilities)
        elif self.settings.eval.deterministic and not self.settings.env.shows_the_past:
            result |= self.task.exact_scores_with_memory(policy.branching)
        return result

    def policy_of(self, model: BaseAlgorithm, normalizer: VecNormalize | None) -> Policy:
        return lambda seeds: self._trained_policy(model, normalizer).with_masks

    def _trained_policy(self, model: BaseAlgorithm, normalizer: VecNormalize | None) -> TrainedPolicy:
        spaces = self.engine.observation_space, self.engine.action_space
        return TrainedPolicy(model, normalizer, self.task, *spaces, self.settings.eval.deterministic)

    def scores(self, policy: Policy, trained: Mapping[str, Term] | None = None) -> dict[str, Any]:
        n, seeds = self.num_envs, self.seeds
        terms = self._terms if trained is None else self._with_trained(trained)
        with private_randomness(self.seeds[0]):
            batches = [self._play(policy(seeds[:n]), seeds[:n], terms)]
            if self._keeps_state and n > 1 and np.ptp(batches[0]["base_return"]) == 0:
                # The envs may all have played one episode, such as the first day of recorded data.
                count = n * self.settings.eval.episodes
                seeds = evaluation_seeds(self.settings.seed, count, self.task.takes_large_seeds)
            wanted = len(seeds)
            batches += [
                self._play(policy(seeds[:n]), seeds[at : at + n], terms) for at in range(n, wanted, n)
            ]
        shared = [name for name in batches[0] if all(name in batch for batch in batches)]
        sums = {name: np.concatenate([batch[name] for batch in batches])[:wanted] for name in shared}
        if not np.isfinite(sums["base_return"]).all():
            raise FloatingPointError("the environment gave a reward that is not finite during evaluation")
        cut, success = int(sums.pop("cut").sum()), sums["success_rate"]
        sums["success_rate"] = np.nan_to_num(success)
        result: dict[str, Any] = {
            name: float(values.mean()) for name, values in sums.items() if np.isfinite(values).all()
        }
        result |= {key: float(sums[key].sum() / sums["length"].sum()) for key in self.task.gauges}
        for name, bound in self.settings.limits.items():
            if bound.per == "step" and f"limits/{name}" in result:
                result[f"limits/{name}"] /= result["length"]
            elif cut:  # The sum over a part of an episode bounds nothing.
                result.pop(f"limits/{name}", None)
        if np.isnan(success).all() and not result["success_once"]:
            result["success_rate"] = None
            del result["success_once"]
            if self.settings.env.success != SUCCESS:
                warn(f"env.success={self.settings.env.success} was never set in an evaluation episode.")
        if cut:
            result["cut_episodes"] = cut
            warn(
                f"eval.max_steps={self.cap:,} cut {cut} of {wanted} evaluation episodes, so the base return "
                "covers only their first steps. Raise it to play them out."
            )
        return result | {"returns": sums["base_return"].tolist()}

    @property
    def cap(self) -> int:
        """A task's own time limit needs no other, unless the user sets one."""
        if self.settings.eval.max_steps is not None:
            return self.settings.eval.max_steps
        return sys.maxsize if self.task.always_ends else max(self.task.horizon or 0, _LONGEST_EPISODE)

    def _play(self, act: Act, seeds: list[int], terms: dict[str, Term]) -> dict[str, Array]:
        """One batch of episodes. Success is NaN where the task does not say."""
        engine, n = self.engine, self.num_envs
        sums = {name: np.zeros(n) for name in (*_SCORES, *self.task.gauges)}
        sums["success_rate"][:] = np.nan
        term_sums = _TermSums(terms, self.context(n))
        for number, (step, running) in enumerate(rollout(engine, act, itertools.cycle(seeds), self.cap)):
            for key in self.task.gauges:
                sums[key] += running * step.obs[key]
            if terms:
                term_sums.see(step, running)
            if self.watch and running[0] and seeds[0] == self.seeds[0]:
                self.watch(take_step(step, np.zeros(1, int)))
            rewards = np.where(running, step.base_reward, 0.0)
            sums["base_return"] += rewards
            sums["discounted_base_return"] += self.settings.gamma**number * rewards
            sums["length"] += running
            if (ending := running & engine.done).any():
                sums["success_rate"][ending] = engine.success[0][ending]
                sums["success_once"][ending] = engine.success[1][ending]
        cut, none = running & ~engine.done, np.zeros(n, bool)
        sums["success_once"][cut] = engine.successes(none, rewards, none)[1][cut]
        return sums | term_sums.sums() | {"cut": cut}

    def _with_trained(self, trained: Mapping[str, Term]) -> dict[str, Term]:
        """A user's `Bonus` may have learned, so a new instance of it would not be the term that trained."""
        terms = dict(self._terms)
        for name, entry in self.settings.shaping.items():
            key = f"terms/{name}"
            if entry["_target_"].endswith("FunctionTerm") and isinstance(terms.get(key), Bonus):
                if name in trained and (bonus := bonus_in(trained[name])) is not None:
                    terms[key] = AsTrained(bonus, 1 / term_spec(name, self.settings, self.task).own_scale)
                else:
                    del terms[key]
                    warn(f"{key} is left out of the evaluation: the run holds no trained state of it.")
        return terms

    @cached_property
    def _terms(self) -> dict[str, Term]:
        settings, terms = self.settings, {}
        try:
            with private_randomness(0):
                terms = {f"limits/{name}": measure_of(name, settings, self.task) for name in settings.limits}
                terms |= {f"terms/{name}": term for name, term in unscaled_terms(settings, self.task).items()}
        except ValueError as error:  # A saved run is evaluated without the files of its terms.
            warn(f"the terms' sums are left out of the evaluation: {error}")
        return terms


class _TermSums:
    """Sums the terms' unweighted rewards in one batch of episodes.

    They see the steps in bulk, under a random stream of their own, so that a term which draws numbers
    cannot change what is played.
    """

    def __init__(self, terms: dict[str, Term], context: Context) -> None:
        self._terms, self._context = terms, context
        self._managers: dict[str, RewardManager] = {}
        self._sums = {name: np.zeros(context.n_envs) for name in terms}
        self._held: list[tuple[Step, Flags]] = []
        self._started, size = (
            False,
            context.n_envs * sum(math.prod(part.shape or ()) for part in parts_of(context.observation_space)),
        )
        self._most_held = np.clip(_NUMBERS_HELD // size, 1, _STEPS_HELD)

    def see(self, step: Step, running: Flags) -> None:
        self._held.append((step, running))
        if len(self._held) == self._most_held:
            self.sums()

    def sums(self) -> dict[str, Array]:
        with private_randomness(0):
            for name in list(self._sums) if self._held else ():
                try:
                    self._add(name)
                except Exception as error:
                    del self._sums[name]
                    warn(f"{name} is left out of an evaluation: {type(error).__name__}: {error}")
        self._held, self._started = [], True
        return dict(self._sums)

    def _add(self, name: str) -> None:
        """Each term has a manager of its own, so that one which fails leaves the others' sums whole."""
        if not self._started:
            self._managers[name] = unweighted({name: self._terms[name]}, self._context)
            self._managers[name].reset(self._held[0][0].obs, np.ones(self._context.n_envs, bool))
        for step, running in self._held:
            self._sums[name] += np.where(running, self._managers[name].parts(step)[1], 0.0)
