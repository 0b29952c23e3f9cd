"""What an audit finds."""

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, get_args

from pandas import DataFrame

from shaping.auditing import wording
from shaping.auditing.answers import Answer, answer_of
from shaping.terms.base import Verdict

if TYPE_CHECKING:
    from shaping.auditing.optimum import Solved
    from shaping.auditing.search.repair import Held
    from shaping.auditing.search.table import Table

LACKS_FINAL_OBS = (
    "the simulator resets in the same step, and was not seen to give the last observation in "
    'info["final_obs"]. The one before stands in for it, so no potential is guaranteed.'
)


def _unchecked() -> dict[str, bool | None]:
    return dict.fromkeys(("form", "terminal", "discount"))


@dataclass
class Report:
    """An `answer`, with the verdict and the evidence behind it. Whatever was not determined is None."""

    verdict: Verdict
    summary: str
    checks: dict[str, bool | None] = field(default_factory=_unchecked)
    regret: float | None = None
    regret_share: float | None = None
    """Of the optimum's value, or of its lead over the worst policy if that is less."""
    witness: dict[str, Any] | None = None
    """Its `text`; and `exploit` beside `optimum` from a solution, or two `trajectories` from rollouts."""
    levels: list[str] = field(default_factory=list)
    implied_discount: float | None = None
    safe_scale: float | None = None
    """The largest factor found by which the judged terms can be multiplied with the optimum kept."""
    keeps_state: bool | None = None
    potential_range: dict[str, tuple[float, float]] = field(default_factory=dict)
    repair: str | None = None
    overrides: list[str] | None = None
    """The command's `repair`, to be added to a training command."""
    other_repairs: dict[str, str] = field(default_factory=dict)
    """Those that held too, each with what it achieves."""
    guarantees: dict[str, str] = field(default_factory=dict)
    """Forms under which the terms cannot change the objective. No run was made on them."""
    scales: dict[str, float] | None = None
    """Every term's scale in the `repair`, if that changes nothing else."""
    trained: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(("written", "repaired", "steps")))
    """The base return of the user's own agent after a fresh run on each reward, and those runs' steps."""
    concern: dict[str, str] | None = None
    """Where there is no exploit, and yet that agent does not do the task: its `kind`, and a `text`."""
    next_step: str | None = None
    """What to try where the answer is `unknown`, or no repair was found."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    """For each term, the verdict that its construction gives it, or `black box` where it had to be tested."""
    exploit: dict[str, Any] | None = None
    """What the search for an exploit found, where one was made."""
    diagnosis: str | None = None
    agent: dict[str, Any] | None = None
    """The evidence for `diagnosis`: the trained `agent`, beside its `rival`."""
    behaviours: dict[str, dict[str, Any]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """What stands out in `policies`."""
    horizon: int | None = None
    """The time limit, where one is declared or was met."""
    complete: bool = True
    """False if a check or the search broke off, so that finding nothing says nothing."""
    unjudged: list[str] = field(default_factory=list)
    """Terms that last in a value head of their own. They were judged as if they were in the summed reward."""

    @property
    def answer(self) -> Answer:
        return answer_of(vars(self))

    @property
    def title(self) -> str:
        title = wording.TITLES[self.answer]
        if not self.concern or self.answer == "unknown":
            return title
        return f"{title}, but {wording.CONCERNS[self.concern['kind']]}"

    @property
    def of_training(self) -> str:
        """How the user's agent does on the reward as written, if that is known."""
        if self.trained["written"] is None:
            return ""
        run = "The run"
        if "fresh_run" in self.behaviours:
            run = f"A fresh run of {self.trained['steps']:,} steps with your agent's settings"
        said = f"{run} scores {self.trained['written']:.4g} on the reward as written."
        return f"{said} {self.concern['text']}" if self.concern else said

    @property
    def reason(self) -> str:
        """For the `answer`, in plain words."""
        if self.answer == "unknown" and not self.complete:
            return "The audit broke off, so it says nothing of this reward."
        if self.answer == "unknown" and self.unjudged:
            names = wording.listed(self.unjudged)
            return f"The audit knows one discount and one episode, and {names} has a value head of its own."
        if self.exploit and (self.exploit["found"] or self.verdict != "changed"):
            return wording.of_search(self.exploit)
        where = wording.listed(self.levels or ["this task"])
        if self.verdict == "changed" and self.witness:
            worse, better = self.witness["exploit"], self.witness["optimum"]
            scores = (
                f"{worse['base_value']:.4g}, against {better['base_value']:.4g} for the best (discounted)"
            )
            said = "is clearly worse at the task" if self.answer == "exploit" else "gives up only a little"
            blame = wording.culprits(self.witness.get("blame", {}))
            return f"Solved exactly on {where}: the shaped optimum {said}. It scores {scores}.{blame}"
        return {
            "guaranteed": "The shaping is potential-based, so the optimal policy is unchanged.",
            "kept_here": f"Solved exactly on {where}: the shaped optimum is also the best at the task.",
            "fades": "The reward that training ends with keeps the optimal policy. Until then it may teach "
            "another, which a learner can be slow to unlearn.",
        }.get(self.verdict, "Nothing proves this reward safe, and no search for an exploit was made.")

    @property
    def has_suspects(self) -> bool:
        """Whether a term may change the objective for good."""
        return bool({"black box", "no_guarantee"} & set(self.terms.values()))

    @property
    def has_flawed_potential(self) -> bool:
        return self.checks["form"] is not False and False in (
            self.checks["terminal"],
            self.checks["discount"],
        )

    def __post_init__(self) -> None:
        """These are for the page and the table, and no part of audit.json."""
        self.table: Table | None = None
        self.solved: Solved | None = None
        self.held: list[Held] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"table": None, "solved": None, "held": []}

    def add_table(self, table: "Table") -> None:
        self.table, self.behaviours, self.remarks = table, table.behaviours(), table.remarks()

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

    def standings(self) -> dict[str, list[str]]:
        """The terms, by how each was judged."""
        words = {
            "not paid": "at scale 0, so only logged",
            "black box": "not safe by construction, so tested in the sum",
        }
        groups: dict[str, list[str]] = {}
        for name, standing in self.terms.items():
            groups.setdefault(words.get(standing, f"{standing}, by construction"), []).append(name)
        return groups

    def checks_in_words(self) -> str:
        if self.checks["form"] is False:
            return "it is a bonus, and no difference of a potential"
        words = {True: "passed", False: "FAILED", None: "not determined"}
        return ", ".join(f"{name} {words[passed]}" for name, passed in self.checks.items())

    def actions(self) -> list[tuple[str, str | None]]:
        """What to do: sentences, each with a command or none."""
        steps: list[tuple[str, str | None]] = []
        if self.has_flawed_potential and not (self.exploit or {}).get("time_limit"):
            steps.append(("It fails a check that a potential must pass (see Verdict).", None))
        if self.trained["repaired"] is not None:
            effect = wording.of_repair(self.held[0].repair, self.trained["repaired"]) if self.held else ""
            steps.append((f"Repair: {effect}", self.repair))
            steps += [(f"Or: {effect}", command) for command, effect in self.other_repairs.items()]
        elif self.repair:
            steps.append(("Repair, which no agent of yours was trained on:", self.repair))
        elif self.answer == "exploit":
            steps.append(("No repair was shown to hold.", None))
        if self.next_step:
            aim = {"exploit": "look for one", "unknown": "get an answer"}.get(self.answer, "do better")
            steps.append((f"To {aim}, try:", self.next_step))
        return steps

    def _opening(self) -> list[str]:
        lines = [f"{self.title}. {self.reason}", *filter(None, [self.of_training])]
        lines += [f"{text}\n  {command}" if command else text for text, command in self.actions()]
        if self.diagnosis and (case := self.agent):
            lines += ["", f"Diagnosis ({self.diagnosis}): {wording.of_agent(self.diagnosis, case)}"]
            lines += [f"{case['advice']}\n  {case['command']}"] if case.get("command") else []
        return lines

    def _frame(self) -> DataFrame:
        (title, *names), *rows = wording.rows_of(self.behaviours)
        return DataFrame([row[1:] for row in rows], [row[0] for row in rows], names).rename_axis(
            columns=title
        )

    def __str__(self) -> str:
        lines = self._opening()
        if self.behaviours:
            lines += ["", self._frame().to_string()]
        if self.remarks:
            lines += ["", *self.remarks]
        lines += ["", f"Verdict: {self.verdict}: {self.summary}"]
        if self.checks["form"] is not False:
            lines.append(f"Checks: {self.checks_in_words()}")
        if len(set(self.terms.values())) > 1:
            lines += [f"{', '.join(names)}: {standing}" for standing, names in self.standings().items()]
        if self.regret is not None:
            lines.append(f"Regret: {self.regret:.6g} of discounted base value, on {', '.join(self.levels)}")
        for name, (low, high) in self.potential_range.items():
            lines.append(f"Potential of {name}: {low:.4g} to {high:.4g} in the probes")
        if self.shows_witness and self.witness:
            lines += ["", self.witness["text"], ""]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes]).strip()

    @property
    def shows_witness(self) -> bool:
        """Two random trajectories say little of a bonus, beside a table of policies."""
        return bool(
            self.witness and ("optimum" in self.witness or self.has_flawed_potential or not self.behaviours)
        )

    def _repr_html_(self) -> str:
        def paragraphs(lines: list[str]) -> str:
            return "".join(f"<p>{escape(line)}</p>" for line in lines if line)

        rest = [*self.remarks, f"Verdict: {self.verdict}: {self.summary}", *self.warnings, *self.notes]
        return (
            paragraphs(self._opening())
            + (self._frame().to_html() if self.behaviours else "")
            + paragraphs(rest)
        )


def weakest(*verdicts: Verdict) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index)
