"""The search of a reward: the common loop, with one seed for each candidate, and then the audit's veto."""

from itertools import compress
from types import MappingProxyType

from experiments.commands.tune.reward.behaviours import Behaviours
from experiments.commands.tune.reward.veto import Veto
from experiments.commands.tune.reward.weights import FORM, WRITTEN, Weights
from experiments.commands.tune.runs import Runs
from experiments.commands.tune.study import Params, Point, Study, Trial
from experiments.errors import BadInput
from experiments.settings.stored import read_stored


class Search(Study):
    """Its first trial is the reward as written."""

    common = MappingProxyType({"audit.enabled": False})

    def __init__(self, runs: Runs) -> None:
        self.weights = Weights(runs.written, runs.tuning)
        super().__init__(runs, self.weights.space)
        self._add_trials_of_1aadaed()
        if not self.trials:
            self.add(*self.translate({}))
        for trial in self.trials:  # A stored study may have had no choice of forms.
            trial.point = self.weights.point_of(trial.params)
        self.veto = Veto(runs, self.weights, self.trials)
        self.written = next((trial for trial in self.trials if trial.params == self.weights.written), None)
        """None if `tune.ranges` leaves the written reward out."""

    @property
    def spent(self) -> int:
        """In full runs."""
        return sum(len(trial.outcomes) or 1 for trial in self.trials)

    def translate(self, point: Point) -> tuple[Point, Params]:
        """A term that was always 0 stays as written: no run could judge it, and it may be a guard."""
        silent = list(compress(self.weights.names, self.behaviours().is_silent))
        scales = self.weights.scales_at(point | dict.fromkeys(silent, 0.0))
        params = self.weights.params(scales, point.get(FORM, WRITTEN), silent)
        return self.weights.point_of(params), params

    def describe(self, params: Params) -> str:
        return ", ".join(f"{name} {self.weights.shown(params, name)}" for name in self.weights.names)

    def behaviours(self) -> Behaviours:
        metric = "success_rate" if self.runs.tuning.objective == "success_rate" else "base_return"
        return Behaviours.of(
            self.trials, self.weights, metric, self.runs.written["reward"]["objective_scale"]
        )

    def fate(self, trial: Trial) -> str:
        """Why it cannot win, or nothing if it can."""
        if not trial.has_score:
            return "failed"
        if self.excess(trial):
            return "violated a constraint"
        return "ruled out by the audit" if self.veto.rules_out(trial) else ""

    def run(self) -> Trial | None:
        self.search(len(self.trials), 1)
        self.search(len(self.trials) + self.runs.tuning.trials - self.spent, 1)
        self._refuse_constant_score()
        return next(
            (trial for trial in self.ranked() if not self.fate(trial) and self.veto.passes(trial)), None
        )

    def _refuse_constant_score(self) -> None:
        scored = [trial for trial in self.trials if trial.has_score]
        ends = {(trial.score, self.excess(trial), trial.outcomes[0].mean_in_training) for trial in scored}
        if len(scored) > 1 and len(ends) == 1 and not self.behaviours().vary:
            advice = "Check env.objective, raise steps, or add a term that leads towards the objective"
            raise BadInput(
                f"no candidate ever earned the objective: throughout {len(scored)} runs, the score was "
                f"{scored[0].score:g}. So there is no winner. "
                + ("Check that tune.train uses its weights" if self.runs.tuning.train else advice)
            )

    def _add_trials_of_1aadaed(self) -> None:
        """That release kept its candidates only as runs."""
        configs = map(read_stored, self.runs.folder.glob("trials/*/config.yaml"))
        terms = {config["label"]: config["shaping"] for config in configs}
        while known := terms.get(f"trial {len(self.trials)}"):
            forms = {f"shaping.{name}.form": term["form"] for name, term in known.items() if term.get("form")}
            params = self.weights.params({name: term["scale"] for name, term in known.items()}) | forms
            self.add(self.weights.point_of(params), params)
