"""The audit's veto: a leader whose reward can be exploited does not win."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from experiments.commands.audit.command import main as audit_command
from experiments.commands.sweep.child import LOG, call_apart
from experiments.commands.sweep.local import FORKING
from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.runs import Interrupted, Runs
from experiments.commands.tune.study import Trial
from experiments.display import say
from experiments.settings.overrides import word
from shaping.auditing.answers import answer_of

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


class Veto:
    """Audits run in processes of their own, and are kept for `resume=true`."""

    def __init__(self, runs: Runs, weights: Weights, trials: Sequence[Trial]) -> None:
        self._runs, self._weights, self._folder = runs, weights, runs.folder / "audits"
        audits = (Audit(trial, self._folder / f"trial_{trial.number}") for trial in trials)
        self._size = word("audit.search_steps", runs.written["audit"]["search_steps"])
        self.audits = {audit.trial: audit for audit in audits if self._stands(audit)}

    def _stands(self, audit: Audit) -> bool:
        """One that broke off, or had another size, is made again."""
        size = audit.folder / ".size"
        is_same = not size.exists() or size.read_text() == self._size
        return (audit.folder / ".done").exists() and bool(audit.report.get("complete")) and is_same

    def passes(self, trial: Trial) -> bool:
        """As the `audit` command judges its run."""
        if self._runs.tuning.train:
            return True
        # A search whose budget is raised gets as many audits again.
        budgets = [(audit.folder / ".done").read_text() for audit in self.audits.values()]
        may_search = budgets.count(str(self._runs.tuning.trials)) < MOST_AUDITS
        is_safe = self._weights.is_safe(trial.params)
        if trial not in self.audits and (is_safe or may_search):
            say(f"Auditing trial {trial.number}.")
            proof = self._audit(trial, "audit.search_steps=0") if is_safe else None
            # A form is not safe everywhere: `grm` may have a delay past the time limit.
            audit = proof if proof and proof.answer == "safe" else self._audit(trial, self._size)
            (audit.folder / ".size").write_text(self._size)
            (audit.folder / ".done").write_text(str(self._runs.tuning.trials))
            self.audits[trial] = audit
        return trial in self.audits and not self.rules_out(trial)

    def rules_out(self, trial: Trial) -> bool:
        audit = self.audits.get(trial)
        return audit is not None and (audit.is_exploitable or not audit.report.get("complete"))

    def _audit(self, trial: Trial, *overrides: str) -> Audit:
        shutil.rmtree(folder := self._folder / f"trial_{trial.number}", ignore_errors=True)
        folder.mkdir(parents=True)
        words = [str(trial.outcomes[0].folder), "audit.train_steps=0", *overrides, word("out", str(folder))]
        call_apart(partial(audit_command, words), folder, self._runs.supervision, FORKING)
        if self._runs.supervision.cancelled():
            raise Interrupted
        say(f"  {(audit := Audit(trial, folder)).told}")
        return audit
