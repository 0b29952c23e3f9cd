"""The search of a reward: candidates on one seed each, the audit of the leader, and a final on more seeds."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain, compress

import numpy as np
from optuna.samplers import GPSampler

from experiments.commands.tune.reward.behaviours import Behaviours
from experiments.commands.tune.reward.gate import Gate
from experiments.commands.tune.reward.weights import Params, Weights
from experiments.commands.tune.runs import Runs
from experiments.commands.tune.study import TPE, Study, Trial
from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.stored import read_stored

_SCREEN_SHARE, _BEFORE_SCREEN, _FINAL_SHARE = 0.1, 0.25, 0.1  # Of the budget.
_REMEDIES = 2


class Search:
    """What it does next follows from what its folder holds, so a resumed one goes on where it was."""

    def __init__(self, runs: Runs) -> None:
        self.runs, self.weights = runs, Weights(runs.written, runs.tuning)
        self.study = Study(runs, self.weights.space, {"audit.enabled": False})
        self.trials, self._pace = self.study.trials, cache(self._mean_in_training)
        self._add_trials_of_1aadaed()
        if not self.trials:
            self._add(self.weights.params(self.weights.scales_at({})))
        self.gate = Gate(runs, self.weights, self.trials)
        asked, steps = runs.written["audit"]["search_steps"], runs.written["steps"]
        most = max(1, int(_SCREEN_SHARE * runs.tuning.trials)) * steps
        is_open = self.gate.written and not (self.weights.is_safe(self.weights.written) or runs.tuning.train)
        self._screen_steps = min(most, most if asked is None else asked) if is_open else 0
        self._screen_runs: int = math.ceil(self._screen_steps / steps)

    @property
    def left(self) -> int:
        """The full runs that the budget still allows."""
        return (
            self.runs.tuning.trials
            - self._screen_runs
            - sum(len(trial.outcomes) or 1 for trial in self.trials)
        )

    def behaviours(self, *trials: Trial) -> Behaviours:
        metric = "success_rate" if self.runs.tuning.objective == "success_rate" else "base_return"
        scale = self.runs.written["reward"]["objective_scale"]
        return Behaviours.of(trials or self.trials, self.weights, metric, scale)

    def ranking(self) -> list[Trial]:
        """Those that may win, the best first. Of equals, that which learned sooner."""
        return [ranked for ranked in self.study.ranked(self._pace) if not self.fate(ranked)]

    def fate(self, trial: Trial) -> str:
        """Why it cannot win, or nothing if it can."""
        if not trial.has_score:
            return "failed"
        if self.study.excess(trial):
            return "violated a constraint"
        return "ruled out by the audit" if self.gate.rules_out(trial) else ""

    def run(self) -> Trial | None:
        budget, seeds = self.runs.tuning.trials, len(self.runs.seeds)
        reserve = min(math.ceil(_FINAL_SHARE * budget), budget if seeds > 1 else _REMEDIES)
        self._train()
        while (room := self.left - reserve) > 0:
            if len(self.trials) >= _BEFORE_SCREEN * budget and self._has_signal():
                self._screen()
            if not self._round(min(self.runs.at_once, room)):
                break
        self._refuse_constant_score()
        self._screen()
        while not self._has_clear_leader() and self.gate.may_audit:
            if not self._round(min(_REMEDIES, self.left)):
                break
        for count in range(2, seeds + 1):
            reserve -= (size := max(2, math.ceil(reserve / (1 + seeds - count))))
            self._final(count, size)
        if all(len(trial.outcomes) == 1 for trial in self.trials):  # There was no final.
            self._round(self.left)
        return next(filter(self.gate.passes, self.ranking()), None)

    def _round(self, size: int) -> bool:
        """False if there was nothing new to try."""
        seen = self.behaviours()
        for _ in range(size):
            tried = [trial.params for trial in self.trials]
            if params := next(
                (candidate for candidate in self._candidates(seen) if candidate not in tried), None
            ):
                self._add(params)
        return self._train()

    def _add(self, params: Params) -> None:
        self.study.add(self.weights.point_of(self.weights.scales_of(params)), params)

    def _candidates(self, seen: Behaviours) -> Iterator[Params]:
        weights, study = self.weights, self.study
        for audit in (audit for audit in self.gate.audits[::-1] if audit.is_exploitable):
            scales = weights.scales_of(audit.trial.params)
            if repair := audit.report["scales"]:
                yield weights.params(weights.scales_at(weights.point_of(scales | repair)))
            free = [name for name in audit.blamed if name in weights.bounds and not weights.ranges[name][0]]
            if free and self.runs.written["reward"]["objective_scale"]:
                yield weights.params(scales, free)  # An exploitable term may be the only guide there is.
                yield weights.params(scales | dict.fromkeys(free, 0.0))
        guess = self.behaviours(self.trials[0]).evening(weights.lasting(weights.written))
        # Weights seldom cause a crash, and while all end alike, a model would only follow luck in training.
        ranked = (
            [ranked for ranked in study.ranked(self._pace) if ranked.has_score] if self._ends_differ() else []
        )
        # With no guess to start from, a Gaussian process finds good weights in fewer trials than TPE.
        draws = study.draws(ranked, TPE if guess.any() else GPSampler)
        silent = list(compress(weights.names, seen.is_silent))  # No run could tell what changing these does.
        for point in chain([dict(zip(weights.names, guess.tolist(), strict=True))], draws):
            params = weights.params(weights.scales_at(point | dict.fromkeys(silent, 0.0)))
            if not self.gate.rewards_an_exploit(params):
                yield params

    def _train(self) -> bool:
        """The open trials, on the first seed. False if there are none."""
        self.study.train(trials := self.study.open_trials, 1)
        for trial in trials:
            self.study.close(trial)
            self._announce(trial)
        return bool(trials)

    def _screen(self) -> None:
        written = self.gate.written
        if self._screen_steps and written and written.has_score and not self.gate.screen:
            self.gate.audit_written(written, self.study.ranked(self._pace)[0], self._screen_steps)

    def _has_clear_leader(self) -> bool:
        ranking = self.ranking()
        return any(ranked in self.gate.of_leaders for ranked in ranking) or any(
            map(self.gate.passes, ranking[:1])
        )

    def _final(self, count: int, size: int) -> None:
        """The best on one seed is partly lucky, so `size` leaders get their seed number `count`."""
        leaders = [ranked for ranked in self.ranking() if len(ranked.outcomes) >= count - 1]
        leaders.sort(key=lambda trial: -sum(outcome.score for outcome in trial.outcomes[: count - 1]))
        costs = np.cumsum([len(finalist.outcomes) < count for finalist in leaders[:size]])
        if len(leaders := leaders[: (costs <= self.left).sum()]) > 1:
            self.study.train(leaders := [leader for leader in leaders if len(leader.outcomes) < count], count)
            for trial in leaders:
                self._announce(trial)

    def _mean_in_training(self, trial: Trial) -> float:
        return float(np.mean(scores)) if len(scores := self.behaviours(trial).scores) else 0.0

    def _ends_differ(self) -> bool:
        return len({(trial.score, self.study.excess(trial)) for trial in self.trials if trial.has_score}) > 1

    def _has_signal(self) -> bool:
        return self._ends_differ() or self.behaviours().vary

    def _refuse_constant_score(self) -> None:
        scores = [trial.score for trial in self.trials if trial.has_score]
        if len(scores) > 1 and not self._has_signal():
            advice = "Check env.objective, raise steps, or add a term that leads towards the objective"
            raise BadInput(
                f"no candidate ever earned the objective: throughout {len(scores)} runs, the score was "
                f"{scores[0]:g}. So there is no winner. "
                + ("Check that tune.train uses its weights" if self.runs.tuning.train else advice)
            )

    def _announce(self, trial: Trial) -> None:
        broken = "".join(f", breaks {name}" for name in self.runs.broken_limits(trial.outcomes))
        outcome = f"{trial.score:.4g} (n={len(trial.outcomes)}{broken})" if trial.has_score else "failed"
        scales = ", ".join(f"{name} {self.weights.shown(trial.params, name)}" for name in self.weights.names)
        say(f"Trial {trial.number}: {outcome}" + (f" with {scales}" if len(trial.outcomes) == 1 else ""))

    def _add_trials_of_1aadaed(self) -> None:
        """That release kept its candidates only as runs."""
        configs = map(read_stored, self.runs.folder.glob("trials/*/config.yaml"))
        terms = {config["label"]: config["shaping"] for config in configs}
        while known := terms.get(f"trial {len(self.trials)}"):
            forms = {
                f"shaping.{name}.form": value["form"] for name, value in known.items() if value.get("form")
            }
            self._add(self.weights.params({name: value["scale"] for name, value in known.items()}) | forms)
