"""The search: three rounds of halving, each around the best reward so far, and a final on more seeds."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from experiments.commands.tune.reward.candidates import STRIDE, Reward, combined, mutants
from experiments.commands.tune.reward.halving import Halving, Trial, only_value
from experiments.commands.tune.reward.screening import Screening
from experiments.commands.tune.runs import Runs
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.schema import Settings, checked

_SCREEN_SHARE, _FINAL_SHARE = 0.1, 0.2  # Of the budget.
_MOST_SCREEN_STEPS = 600_000
_ROUNDS = (0.3, 0.55, 1.0)  # The share of what is left for the rounds that each plans to use.
_LEADERS = 3  # How many of the best are combined and mutated.
_MOST_AUDITS = 4  # After so many, only a reward that is safe by its form can win.


class Search:
    """Every choice follows from the runs and the seed, so a resumed search retraces its way for free."""

    def __init__(self, runs: Runs, rollout: int) -> None:
        self._runs, settings = runs, checked(Settings, runs.config({}))
        self.written, self.halving = Reward.written(settings.shaping), Halving(runs, settings, rollout)
        self.run_steps, self._budget = self.halving.run_steps, runs.tuning.trials * settings.steps
        most = _MOST_SCREEN_STEPS if settings.audit.search_steps is None else settings.audit.search_steps
        self.screening = Screening(runs, self.written, min(most, int(_SCREEN_SHARE * self._budget)))
        self.trials: list[Trial] = []
        self._rng = np.random.default_rng(settings.seed)

    @property
    def steps(self) -> int:
        return self.halving.steps + self.screening.steps

    def run(self) -> Trial | None:
        # A short screen can overrun its share, since it plays whole episodes. Half is kept for training.
        limit = max(self._budget - self.screening.steps, self._budget // 2)
        each = (len(self._runs.seeds) - 1) * self.run_steps
        finalists = int(_FINAL_SHARE * self._budget / each + 0.01) if each else 0
        self._rounds(limit - (finalists * each if finalists > 1 else 0))
        if finalists > 1:
            finished = [trial for trial in self.ranking() if trial.scores]
            if len(finished := finished[: (limit - self.halving.steps) // each]) > 1:
                self.halving.repeat(finished)
                self._announce("Final", finished)
        return self.best_audited()

    def best_audited(self) -> Trial | None:
        return next(filter(self._passes_audit, self.ranking()), None)

    def _passes_audit(self, trial: Trial) -> bool:
        screening, reward = self.screening, trial.reward
        if screening.rules_out(reward) or (reward.unsafe and len(screening.findings) >= _MOST_AUDITS):
            return False
        return not screening.audit(reward, trial.run if trial.scores else None).is_exploitable

    def ranking(self) -> list[Trial]:
        """The best first, without those that failed or are ruled out."""
        eligible = [
            each for each in self.trials if not each.failed and not self.screening.rules_out(each.reward)
        ]
        return sorted(eligible, key=Trial.rank, reverse=True)

    def _rounds(self, limit: int) -> None:
        if culprits := self.screening.culprits(self.written):
            names = ", ".join(culprits)
            say(f"The reward as written can be exploited, so the search starts without {names}.")
        start = centre = self.written.without(*culprits)
        # Room to drop each term, since one that does harm hides every other change.
        size = max(self._size(0, limit), 3 + len(start.paying))
        self._round("Round 1", chain(self._openings(start), self._mutants([start])), size, limit)
        if self._constant_objective() is not None and len(start.paying) > 1:  # Two may do harm.
            alone = [start.without(*set(start.paying) - {name}).times(STRIDE, name) for name in start.paying]
            self._round("Round 1, with each term alone", alone, len(alone), limit)
        self._refuse_unearned_objective()
        for number in range(1, len(_ROUNDS)):
            ranked = [trial.reward for trial in self.ranking()] or [centre]
            above = ranked[: ranked.index(centre)] if centre in ranked else ranked
            proposals, centre = combined(centre, above[:_LEADERS]), ranked[0]
            missed = self._most_missed(start, centre)[:_LEADERS]
            if number == 1:
                proposals += [centre.times(STRIDE, name) for name in missed]
            else:
                proposals += [centre.times(1 / STRIDE, name) for name in missed[:2]]
                proposals += [centre.in_form(form, centre.unsafe) for form in ("anneal", "grm")]
            everything = chain(proposals, self._mutants(ranked[:_LEADERS]))
            self._round(f"Round {number + 1}", everything, self._size(number, limit), limit)

    def _size(self, number: int, limit: int) -> int:
        return max(2, round(_ROUNDS[number] * (limit - self.halving.steps) / self.halving.usual_cost))

    def _openings(self, start: Reward) -> Iterator[Reward]:
        yield start
        yield start.times(STRIDE, *start.paying)
        # An exploitable term may be the only guide there is. This one is also sure to pass its audit.
        yield self.written.in_form("anneal", self.written.unsafe)
        yield from (start.without(name) for name in start.paying)
        yield self.written

    def _most_missed(self, start: Reward, centre: Reward) -> list[str]:
        """The terms of `centre`, beginning with the one without which `start` did worst."""
        places = {trial.reward.key(): place for place, trial in enumerate(self.ranking())}
        return sorted(centre.paying, key=lambda name: -places.get(start.without(name).key(), 0))

    def _mutants(self, parents: list[Reward]) -> Iterable[Reward]:
        return mutants(parents, self.written, self._rng)

    @property
    def _metric(self) -> str:
        return "success_rate" if self._runs.tuning.objective == "success_rate" else "base_return"

    def _constant_objective(self) -> float | None:
        finished = any(trial.scores for trial in self.trials)
        return only_value(self.trials, f"train/{self._metric}", f"eval/{self._metric}") if finished else None

    def _refuse_unearned_objective(self) -> None:
        if (value := self._constant_objective()) is not None:
            raise BadInput(
                f"no candidate ever earned the objective: throughout {len(self.trials)} runs, the "
                f"{self._metric.replace('_', ' ')} was {value:g}. So there is no winner. Check "
                "env.objective, raise steps, or add a term that leads towards the objective"
            )

    def _round(self, title: str, proposals: Iterable[Reward], size: int, limit: int) -> None:
        tried, trials = {trial.reward.key() for trial in self.trials}, list[Trial]()
        idle = [weight for weight in self.written.weights if self._never_paid(weight.name)]
        for proposal in proposals:
            # A change to an idle term would only repeat a run.
            reward = self.screening.weakened(proposal.with_weights(idle))
            if reward.key() not in tried:
                tried.add(reward.key())
                trials.append(Trial(len(self.trials) + len(trials), reward))
            if len(trials) == size:
                break
        self.halving.race(trials, limit)
        if trials := [trial for trial in trials if trial.run]:
            self.trials += trials
            self._announce(title, trials)

    def _never_paid(self, name: str) -> bool:
        metrics = f"shaping/{name}/return", f"shaping/{name}/unscaled_return", f"eval/terms/{name}"
        return only_value(self.trials, *metrics) == 0

    def _announce(self, stage: str, trials: list[Trial]) -> None:
        say(f"{stage}, after {self.steps / self.run_steps:.1f} full runs:")
        for trial in sorted(trials, key=Trial.rank, reverse=True):
            where = f"n={len(trial.scores)}" if trial.scores else f"stopped at step {trial.reached:,}"
            outcome = "failed" if trial.failed else f"{trial.score:.4g} ({where})"
            say(f"  Trial {trial.number}: {outcome} with {trial.reward}")
