"""What the learners of a search did as they trained, which shows the size and the effect of each term.

Each stretch of a run is a policy: it earns so much of the objective, and so much of each term. A reward
is good if the policies that it ranks highest are those that do the task best.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.study import Trial
from experiments.storage.run_folder import read_metrics
from shaping.step import Flags, Floats

_STRETCHES = 8
_KEENNESS = 2.0  # A lead of one standard deviation makes a policy e² times as likely to be chosen.


@dataclass(frozen=True)
class Behaviours:
    scores: Floats
    objective: Floats
    """Each one's return from the objective."""
    terms: Floats
    """A row for each, of every term's sum over an episode at scale 1."""
    trials: Floats
    fired: Flags
    """For each term, whether it gave anything in a trial that is left out."""

    @classmethod
    def of(
        cls, trials: Sequence[Trial], weights: Weights, metric: str, objective_scale: float
    ) -> "Behaviours":
        """A run in which a term had another form is left out, since its log does not hold the raw sums."""
        found, count = [], len(weights.names)
        fired = np.zeros(count, bool)
        for trial in trials:
            scales = weights.scales_of(trial.params)
            if not trial.has_score:
                continue
            keys = [
                f"shaping/{name}/{'return' if scale else 'unscaled_return'}" for name, scale in scales.items()
            ]
            keys += ["train/base_return", f"train/{metric}", "train/episodes"]
            rows = [row for row in read_metrics(trial.outcomes[0].folder) if keys[-2] in row]
            table = np.array([[row.get(key, np.nan) for key in keys] for row in rows]).reshape(-1, len(keys))
            if trial.params != weights.params(scales):
                fired |= np.nan_to_num(table[:, :count]).any(axis=0)
                continue
            table[:, :count] /= [scale or 1.0 for scale in scales.values()]
            for part in np.array_split(table, min(_STRETCHES, len(table))) if rows else ():
                found.append([*np.average(part[:, :-1], 0, part[:, -1]), trial.number])
        known = np.ma.masked_invalid(np.array(found).reshape(-1, count + 3))
        table = np.where(known.mask, np.ma.filled(known.mean(axis=0), 0), known.data) if found else known.data
        return cls(table[:, -2], objective_scale * table[:, -3], table[:, :count], table[:, -1], fired)

    @property
    def is_silent(self) -> Flags:
        """For each term, whether it was always 0."""
        return np.asarray(~(self.terms.any(axis=0) | self.fired) & bool(len(self.terms)))

    @property
    def vary(self) -> bool:
        return len(self.scores) > 1 and not np.allclose(self.scores, self.scores[0], 1e-9, 0)

    def of_trials(self, numbers: Sequence[int]) -> "Behaviours":
        rows = np.concatenate([np.flatnonzero(self.trials == number) for number in numbers])
        return Behaviours(
            self.scores[rows], self.objective[rows], self.terms[rows], self.trials[rows], self.fired
        )

    def expected(self, scales: Floats) -> float:
        """The score of the policies that this reward would choose."""
        returns = self.objective + self.terms @ scales
        return float(softmax(_KEENNESS * (returns - returns.mean()) / (returns.std() or 1)) @ self.scores)
