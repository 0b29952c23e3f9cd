"""What to do about an audit's findings, as whole commands."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments.display import program
from experiments.settings.overrides import key_of, word
from experiments.settings.schema import Settings
from experiments.training.audit import repairs_for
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

    def audit(self, *changes: str) -> str:
        return f"{program()} audit {shlex.join([*map(str, self.folders), *self._changed(changes)])}"

    def train(self, *changes: str) -> str:
        stored = [word("config", str(self.run / "config.yaml"))] if self.run else []
        overrides = [
            override for override in self._changed(changes) if not key_of(override).startswith("audit.")
        ]
        return f"{program()} {shlex.join([*stored, *overrides])}"


def advise(report: Report, settings: Settings, commands: Commands) -> None:
    exploit, changes = report.exploit or {}, list[str]()
    if report.scales is not None:
        changes = [f"shaping.{name}.scale={report.scales[name]:.10g}" for name in report.factors]
        if (exploit.get("repair") or {}).get("no_floor"):
            changes.append("reward.floor=null")
        if exploit.get("time_limit"):
            changes.append("env.time_limit=terminate")
    is_words = not report.repair or bool(re.match(r"[\w.]+=", report.repair))
    if report.verdict in ("changed", "no_guarantee") and (is_words or changes):
        ways = repairs_for(report, settings) if is_words else {}
        report.other_repairs = {commands.audit(*shlex.split(way)): effect for way, effect in ways.items()}
        scaled = {commands.audit(*changes): "the guilty terms are lowered"} if changes else {}
        is_structural = report.has_flawed_potential and not exploit.get("time_limit")
        ways = report.other_repairs | scaled if is_structural else scaled | report.other_repairs
        report.repair, report.other_repairs = next(iter(ways), None), dict(list(ways.items())[1:])
    if report.answer == "unknown" or (exploit.get("found") and report.scales is None):
        steps = f"audit.search_steps={_MORE * exploit['budget'] if exploit.get('budget') else 'null'}"
        is_untested = exploit.get("silent") and not exploit["shortfall"]
        off = [f"shaping.{name}.scale=0" for name in exploit.get("silent", ())]
        report.next_step = commands.audit(*off) if is_untested else commands.audit(steps)
        if not (report.has_suspects and report.complete):
            report.next_step = report.repair if report.complete else commands.audit()
    if report.agent:
        report.agent["advice"], report.agent["command"] = _for_the_agent(report, settings, commands, changes)


def _for_the_agent(
    report: Report, settings: Settings, commands: Commands, repair: list[str]
) -> tuple[str | None, str | None]:
    case = report.agent or {}
    term, longer = case["term"], f"steps={2 * settings.steps}"
    match report.diagnosis:
        case "reward_prefers_it" if repair:
            return "Train again on the repaired reward:", commands.train(*repair)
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
