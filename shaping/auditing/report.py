"""What an audit finds."""

from dataclasses import dataclass, field
from typing import Any, get_args

from shaping.auditing.search.telling import diagnosis_lines, exploit_lines
from shaping.term import Verdict

LOST_LAST = (
    "the simulator resets in the same step, and was not seen to give the last observation in "
    'info["final_obs"]. The one before stands in for it, so no potential is guaranteed.'
)


def _unchecked() -> dict[str, bool | None]:
    return dict.fromkeys(("form", "terminal", "discount"))


@dataclass
class Report:
    """A verdict with its evidence. Whatever was not determined is None."""

    verdict: Verdict
    summary: str
    checks: dict[str, bool | None] = field(default_factory=_unchecked)
    regret: float | None = None
    witness: dict[str, Any] | None = None
    """Its `text`; and `exploit` beside `optimum` from a solution, or two `trajectories` from rollouts."""
    levels: list[str] = field(default_factory=list)
    implied_discount: float | None = None
    safe_scale: float | None = None
    """The largest factor found by which the judged terms can be multiplied with the optimum kept."""
    keeps_state: bool | None = None
    potential_range: dict[str, tuple[float, float]] = field(default_factory=dict)
    repair: str | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    """For each term, the verdict that its construction gives it, or `black box` where it had to be tested."""
    exploit: dict[str, Any] | None = None
    """What the search for an exploit found, where one was made."""
    diagnosis: str | None = None
    agent: dict[str, Any] | None = None
    """The evidence for `diagnosis`: the trained `agent`, beside its `rival`."""

    complete: bool = True
    """False if a check or the search broke off, so that finding nothing says nothing."""

    def check(self, form: bool | None, terminal: bool | None, discount: bool | None) -> None:
        self.checks |= {"form": form, "terminal": terminal, "discount": discount}

    def void_potentials(self) -> bool:
        """For a simulator that loses last observations. True if that lowers the verdict."""
        void = [name for name, promise in self.terms.items() if promise == "guaranteed"]
        self.terms |= dict.fromkeys(void, "no_guarantee")
        if lowered := bool(void) and weakest(self.verdict, "no_guarantee") != self.verdict:
            self.verdict, self.checks["terminal"] = "no_guarantee", False
            self.summary = (
                f"{', '.join(void)} never sees an episode's last observation, which the simulator lacks"
            )
            self.repair = 'make the simulator give info["final_obs"], or reset only on request'
        return lowered

    def standing(self, name: str) -> str:
        """How one term was judged."""
        if self.terms[name] == "not paid":
            return "at scale 0, so it is not paid"
        if self.terms[name] != "black box":
            return f"{self.terms[name]}, by construction"
        return "not safe by construction, so it was tested as part of the sum"

    def checks_in_words(self) -> str:
        words = {True: "passed", False: "FAILED", None: "not determined"}
        return ", ".join(f"{name} {words[passed]}" for name, passed in self.checks.items())

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.summary}", f"Checks: {self.checks_in_words()}"]
        if len(self.terms) > 1:
            lines += [f"Term {name}: {self.standing(name)}" for name in self.terms]
        if self.regret is not None:
            lines.append(f"Regret: {self.regret:.6g} of discounted base value, on {', '.join(self.levels)}")
        for name, (low, high) in self.potential_range.items():
            lines.append(f"Potential of {name}: {low:.4g} to {high:.4g} in the probes")
        # Two random trajectories say little beside two searched policies.
        if self.witness and not self.exploit:
            lines += ["", self.witness["text"], ""]
        if self.exploit:
            lines += ["", *exploit_lines(self.exploit), ""]
        if self.diagnosis and self.agent:
            lines += [*([""] if lines[-1] else []), *diagnosis_lines(self.diagnosis, self.agent), ""]
        lines += [f"Repair: {self.repair}"] if self.repair else []
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes]).strip()


def weakest(*verdicts: Verdict) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index)
