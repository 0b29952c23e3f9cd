"""What an audit finds."""

from dataclasses import dataclass, field
from typing import Any, get_args

from shaping.term import Verdict


def _unchecked() -> dict[str, bool | None]:
    # `evaluation` is never determined. Its key stays for the programs that read audit.json.
    return dict.fromkeys(("form", "terminal", "discount", "evaluation"))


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

    def check(self, form: bool | None, terminal: bool | None, discount: bool | None) -> None:
        self.checks |= {"form": form, "terminal": terminal, "discount": discount}

    def __str__(self) -> str:
        words = {True: "passed", False: "FAILED", None: "not determined"}
        lines = [f"{self.verdict}: {self.summary}"]
        checks = (f"{name} {words[self.checks[name]]}" for name in ("form", "terminal", "discount"))
        lines.append(f"Checks: {', '.join(checks)}")
        if self.regret is not None:
            lines.append(f"Regret: {self.regret:.6g} of discounted base value, on {', '.join(self.levels)}")
        for name, (low, high) in self.potential_range.items():
            lines.append(f"Potential of {name}: {low:.4g} to {high:.4g} in the probes")
        if self.witness:
            lines += ["", self.witness["text"], ""]
        lines += [f"Repair: {self.repair}"] if self.repair else []
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes]).strip()


def weakest(*verdicts: Verdict) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index)
