"""What to do about an audit's findings, as whole commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments.display import command
from experiments.settings.overrides import key_of, word
from experiments.settings.schema import Settings
from experiments.training.audit import guarantees, mendings
from shaping.auditing import wording
from shaping.auditing.learner import Repair
from shaping.auditing.report import Report

_MORE = 4


@dataclass(frozen=True)
class Commands:
    """The `overrides` of this audit. With a `run`, its settings lie below them."""

    words: Sequence[str]
    run: Path | None
    folders: Sequence[Path]

    def _changed(self, changes: Sequence[str]) -> list[str]:
        keys = set(map(key_of, changes))
        dropped = ("shaping.",) if "shaping" in keys else ()
        return [
            override
            for override in self.words
            if key_of(override) not in keys and not override.startswith(dropped)
        ] + list(changes)

    def auditing(self, *changes: str) -> list[str]:
        return ["audit", *map(str, self.folders), *self._changed(changes)]

    def training(self, *changes: str) -> list[str]:
        stored = [word("config", str(self.run / "config.yaml"))] if self.run else []
        return stored + [
            override for override in self._changed(changes) if not key_of(override).startswith("audit.")
        ]

    def audit(self, *changes: str) -> str:
        return command(*self.auditing(*changes))

    def train(self, *changes: str) -> str:
        return command(*self.training(*changes))


def overrides_of(repair: Repair, settings: Settings) -> list[str]:
    scales = {
        name: settings.shaping[name].get("scale", 1) * factor for name, factor in repair.factors.items()
    }
    others = {
        f"reward.objective_scale={repair.objective_scale or 0:.10g}": repair.objective_scale,
        "reward.floor=null": repair.no_floor,
        "env.time_limit=terminate": repair.ends_at_limit,
    }
    return [
        *(f"shaping.{name}.scale={scale + 0.0:.10g}" for name, scale in scales.items()),
        *(f"shaping.{name}.form=advice" for name in repair.advice),
        *(override for override, is_changed in others.items() if is_changed),
        *repair.overrides,
    ]


def advise(report: Report, settings: Settings, commands: Commands) -> None:
    """Only what fresh runs have confirmed is called a repair."""
    mending = mendings(report, settings)
    remedy = None if mending else report.repair
    report.repair = None
    for repair, runs in report.held:
        changes = overrides_of(repair, settings)
        if (report.trained["steps"] or 0) > settings.steps:  # A shorter run was not shown to do the task.
            changes.append(f"steps={report.trained['steps']}")
        if report.repair:
            report.other_repairs[commands.audit(*changes)] = wording.of_repair(repair, runs[0].base_return)
        else:
            report.repair, report.overrides = commands.audit(*changes), changes
    if not report.repair:
        ways = [(way, "the flaw is mended") for way in mending] + guarantees(report, settings)
        report.guarantees = {commands.audit(*way): effect for way, effect in ways}
        report.next_step = remedy or _next_step(report, settings, commands)
    if report.agent:
        report.agent["advice"], report.agent["command"] = _for_the_agent(report, settings, commands)


def _next_step(report: Report, settings: Settings, commands: Commands) -> str | None:
    exploit, audit, trained = report.exploit or {}, settings.audit, report.trained["steps"]
    longer = [f"steps={_MORE * max(trained or 0, settings.steps)}"]
    if not report.complete:
        return commands.audit()
    if report.answer in ("unknown", "exploit") or report.has_flawed_potential:
        if report.answer == "unknown" and not (report.has_suspects or report.has_flawed_potential):
            return next(iter(report.guarantees), None)
        if audit.search_steps == 0:
            return commands.audit("audit.search_steps=null")
        if report.answer == "unknown" and exploit.get("budget"):
            return commands.audit(f"audit.search_steps={_MORE * exploit['budget']}")
        if audit.train_steps == 0:
            return commands.audit("audit.train_steps=null")
        if trained and trained < settings.steps:
            return commands.audit(f"audit.train_steps={settings.steps}")
        return commands.audit(f"audit.train_steps={_MORE * (trained or settings.steps)}")
    if not report.concern:
        return None
    if trained and trained < settings.steps:
        return commands.audit(f"audit.train_steps={settings.steps}")
    if report.concern["kind"] == "never_earned" and not settings.shaping:
        return commands.train("shaping=explore", *longer)
    return commands.train(*longer)


def _for_the_agent(report: Report, settings: Settings, commands: Commands) -> tuple[str | None, str | None]:
    case = report.agent or {}
    term, longer = case["term"], f"steps={2 * settings.steps}"
    match report.diagnosis:
        case _ if report.overrides and report.diagnosis != "nothing_better":
            return "Train again on the repaired reward:", commands.train(*report.overrides)
        case _ if report.concern and report.concern["kind"] == "never_earned":
            return None, None
        case "reward_prefers_it" if term in settings.shaping:
            scale = settings.shaping[term].get("scale", 1) * case["factor"]
            said = f"Lower {term}, and search those weights before you train again:"
            return said, commands.audit(f"shaping.{term}.scale={scale:.2g}", "audit.search_steps=null")
        case "reward_prefers_it":
            return "Reward the objective, with no floor:", commands.train(
                "reward.floor=null", "reward.objective_scale=1"
            )
        case "paid_early":
            return f"Train again without {term}:", commands.train(f"shaping.{term}.scale=0")
        case "breaks_a_limit":
            return "Train under these constraints, for longer:", commands.train(longer)
        case "other_weights":
            return "Train again on these:", commands.train()
        case "learner_stuck" if term:
            ramp = f"shaping.{term}.schedule={{0:0,{settings.steps}:1}}"
            return (
                f"{term} favours what it does now. Train longer, and bring that in slowly:",
                commands.train(longer, ramp),
            )
        case "learner_stuck":
            return "Train it for longer:", commands.train(f"steps={_MORE * settings.steps}")
    return None, None
