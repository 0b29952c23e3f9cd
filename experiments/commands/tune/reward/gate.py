"""Keep rewards that can be exploited from winning.

An audit that finds an exploit tells each term's return under it. That scores it under any other weights.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.audit.command import main as audit_command
from experiments.commands.sweep.child import LOG, call_apart
from experiments.commands.sweep.local import FORKING
from experiments.commands.tune.reward.weights import Params, Weights
from experiments.commands.tune.runs import Interrupted, Runs
from experiments.commands.tune.study import Trial
from experiments.display import say
from experiments.settings.overrides import word
from shaping.auditing.answers import answer_of
from shaping.step import Floats

MOST_AUDITS = 3
"""Of leaders. After so many, only a reward that is safe by its form can win."""
_BLAMED = 0.1  # Of the largest share of the blame.


@dataclass(frozen=True)
class Audit:
    trial: Trial
    folder: Path

    @cached_property
    def report(self) -> dict[str, Any]:
        """Its audit.json, which is empty if the audit failed."""
        files = sorted(self.folder.glob("*/audit.json"))
        return dict(json.loads(files[-1].read_bytes())) if files else {}

    @property
    def exploit(self) -> dict[str, Any]:
        return self.report.get("exploit") or {}

    @property
    def answer(self) -> str | None:
        return answer_of(self.report) if self.report else None

    @property
    def told(self) -> str:
        if not self.report.get("complete"):
            return f"The audit broke off, and so cleared nothing: see {self.folder / LOG}"
        return str(self.report["reason"])

    @property
    def is_exploitable(self) -> bool:
        """The audit's answer, except that an exploit does not count if it has the better base return.

        It is then worse only once discounted, and rewards are tuned for the undiscounted return.
        """
        if self.answer != "exploit":
            return False
        if self.report["verdict"] == "changed":
            return True
        return bool(
            self.exploit["best_for_shaped"]["base_return"] <= self.exploit["best_for_base"]["base_return"]
        )

    @property
    def blamed(self) -> list[str]:
        shares = self.exploit.get("blame") or (self.report.get("witness") or {}).get("blame") or {}
        return [
            name
            for name, share in shares.items()
            if self.is_exploitable and share > _BLAMED * max(shares.values())
        ]


class Gate:
    """Audits run in processes of their own, and are kept for `resume=true`."""

    def __init__(self, runs: Runs, weights: Weights, trials: Sequence[Trial]) -> None:
        self._runs, self._weights, self._folder = runs, weights, runs.folder / "audits"
        audits = (Audit(trial, self._folder / f"trial_{trial.number}") for trial in trials)
        self.of_leaders = {audit.trial: audit for audit in audits if (audit.folder / ".done").exists()}
        is_screened = (self._folder / "written" / ".done").exists()
        self.written = next((trial for trial in trials if trial.params == weights.written), None)
        """None if `tune.ranges` leaves the written reward out."""
        self.screen = Audit(self.written, self._folder / "written") if self.written and is_screened else None

    @property
    def audits(self) -> list[Audit]:
        return list(filter(None, [self.screen, *self.of_leaders.values()]))

    @property
    def may_audit(self) -> bool:
        """A search whose budget is raised gets as many audits again."""
        budgets = [(of_leader.folder / ".done").read_text() for of_leader in self.of_leaders.values()]
        return budgets.count(str(self._runs.tuning.trials)) < MOST_AUDITS

    def audit_written(self, written: Trial, leader: Trial, steps: int) -> None:
        """A short search, with the leader's agent as a good policy to beat."""
        say(f"Searching for exploits of the reward as written, for {steps:,} steps.")
        self.screen = self._audit("written", [written, leader], f"audit.search_steps={steps}")

    def passes(self, trial: Trial) -> bool:
        """As the `audit` command judges its run."""
        if self._runs.tuning.train:
            return True
        is_safe = self._weights.is_safe(trial.params)
        if self.rules_out(trial):
            return False
        if trial not in self.of_leaders and (is_safe or self.may_audit):
            say(f"Auditing trial {trial.number}.")
            name = f"trial_{trial.number}"
            proof = self._audit(name, [trial], "audit.search_steps=0") if is_safe else None
            # A form may not hold on this task, as `grm` does not with a delay past the time limit.
            self.of_leaders[trial] = proof if proof and proof.answer == "safe" else self._audit(name, [trial])
        return trial in self.of_leaders and not self.rules_out(trial)

    def rules_out(self, trial: Trial) -> bool:
        if any(audit.is_exploitable for audit in self.audits if audit.trial is trial):
            return True
        if trial in self.of_leaders and not self.of_leaders[trial].report.get("complete"):
            return True
        return self.rewards_an_exploit(trial.params)

    def rewards_an_exploit(self, params: Params) -> bool:
        """Whether one that is known gets more reward than the good policy that it was found against."""
        scales = self._weights.lasting(params)
        return bool(scales.any() and (self._exploits @ np.r_[1, scales] > 0).any())

    @cached_property
    def _exploits(self) -> Floats:
        """A row for each: its lead in what no weight changes, and then in each term at scale 1."""
        names, rows = self._weights.names, []
        for audit in self.audits:
            if audit.is_exploitable and audit.exploit.get("found"):
                tempted, honest = (audit.exploit[f"best_for_{side}"]["terms"] for side in ("shaped", "base"))
                scales = self._weights.lasting(audit.trial.params)
                leads = np.where(scales, [tempted.get(name, 0) - honest.get(name, 0) for name in names], 0)
                rows.append([audit.exploit["gain"] - leads.sum(), *(leads / np.where(scales, scales, 1))])
        return np.array(rows).reshape(-1, 1 + len(names))

    def _audit(self, name: str, trials: Sequence[Trial], *overrides: str) -> Audit:
        (folder := self._folder / name).mkdir(parents=True, exist_ok=True)
        agents = [str(trial.outcomes[0].folder) for trial in trials]
        command = partial(audit_command, [*agents, *overrides, word("out", str(folder))])
        call_apart(command, folder, self._runs.supervision, FORKING)
        if self._runs.supervision.cancelled():
            raise Interrupted
        (folder / ".done").write_text(str(self._runs.tuning.trials))
        vars(self).pop("_exploits", None)
        say(f"  {(audit := Audit(trials[0], folder)).told}")
        return audit
