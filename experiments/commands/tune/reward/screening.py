"""Rule out rewards that can be exploited.

One search for exploits keeps what each policy earns from each term, and so screens any weighting for free.
It can miss an exploit, so a reward must also pass an audit of its own to win.
"""

import io
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.audit.verb import main as audit_command
from experiments.commands.sweep.child import LOG, call_apart
from experiments.commands.sweep.local import FORKING
from experiments.commands.tune.reward.candidates import Reward, Weight
from experiments.commands.tune.runs import Interrupted, Runs
from experiments.display import say, warn
from experiments.envs.catalog import build_task
from experiments.settings.fingerprints import source_hashes
from experiments.settings.hydra_files import escaped
from experiments.settings.paths import absolute
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import Config
from experiments.settings.words import word
from experiments.storage import run_folder
from experiments.training.audit import subject_of
from experiments.training.exploits import effort_of, reward_of
from shaping.auditing.search.archive import MATTERS
from shaping.auditing.search.entry import searching

_MOST_CULPRITS = 4
_SMALLER = [0.5**power for power in range(1, 11)]


@dataclass(frozen=True)
class Finding:
    """A reward's audit.json, which is empty if the audit failed."""

    reward: Reward
    report: dict[str, Any]
    folder: Path

    @property
    def exploit(self) -> dict[str, Any]:
        return self.report.get("exploit") or {}

    @property
    def told(self) -> str:
        return str(self.report.get("reason") or self.report.get("summary", ""))

    @property
    def is_complete(self) -> bool:
        """An audit that crashed, or met NaN, has cleared nothing."""
        return self.report.get("complete", bool(self.report)) is True

    @property
    def is_exploitable(self) -> bool:
        """An exploit does not count if its term is annealed away, or if it has the better base return.

        The latter is worse only once discounted, and rewards are tuned for the undiscounted return.
        """
        verdict, exploit = self.report.get("verdict"), self.exploit
        if self.reward.unsafe and not self.is_complete:
            return True
        if verdict == "no_guarantee" and exploit.get("found"):
            return bool(exploit["best_for_shaped"]["base_return"] <= exploit["best_for_base"]["base_return"])
        return verdict == "changed"

    def condemns(self, other: Reward) -> bool:
        """Whether `other` pays the term that is most to blame for an exploit above its safe scale."""
        blame = {
            name: it
            for name, it in (self.exploit.get("blame") or {}).items()
            if name in other.paying + self.reward.paying
        }
        if not (self.is_exploitable and blame):
            return False
        name = max(blame, key=blame.__getitem__)
        safe = abs(self.reward[name].scale) * (self.exploit.get("repair") or {}).get("factors", {}).get(
            name, 0
        )
        return not other[name].is_safe and abs(other[name].scale) > safe


class Screening:
    """The searches run in processes of their own, and are kept for `resume=true`."""

    def __init__(self, runs: Runs, written: Reward, steps: int) -> None:
        self._runs = runs
        self.findings: dict[tuple[Weight, ...], Finding] = {}
        self._unit = Reward(tuple(replace(each, scale=each.scale or 1.0) for each in written.weights))
        self._screen: dict[str, Any] | None = None
        if (
            steps and self._unit.unsafe and runs.config({})["reward"]["floor"] is None
        ):  # A floor is not linear.
            say(f"Searching for exploits, for about {steps:,} steps.")
            self._screen = self._searched(runs.config(self._unit.params() | {"audit.search_steps": steps}))

    def _searched(self, config: Config) -> dict[str, Any] | None:
        folder = self._runs.folder / "audits" / "screen"
        file = folder / f"{_name(config)}.json"
        for old in folder.glob("*.pkl"):
            return _screen_of_1aadaed(old)
        if not file.exists():
            self._call(partial(_write_screen, config, file), folder)
        if not file.exists():
            warn(f"the screen failed, so each leader is left to its own audit: see {folder / LOG}")
        return json.loads(file.read_bytes()) if file.exists() else None

    @property
    def steps(self) -> int:
        """The screen's."""
        return self._screen["steps"] if self._screen else 0

    @property
    def audit_steps(self) -> int:
        exploits = [finding.exploit for finding in self.findings.values()]
        return sum(each.get("steps", 0) for each in exploits)

    def rules_out(self, reward: Reward) -> bool:
        if own := self.findings.get(reward.key()):
            return own.is_exploitable
        return self._is_screened_out(reward) or any(each.condemns(reward) for each in self.findings.values())

    def _is_screened_out(self, reward: Reward) -> bool:
        factors = {
            each.name: 0.0 if each.is_safe else each.scale / self._unit[each.name].scale
            for each in reward.weights
        }
        if not (self._screen and any(factors.values())):
            return False
        values, screen = np.array(self._screen["values"]), self._screen
        paid = values @ [screen["objective"], *(factors.get(name, 1.0) for name in screen["names"])]
        return bool(values[paid >= paid.max(), 0].max() < values[:, 0].max() - screen["margin"])

    def culprits(self, reward: Reward) -> tuple[str, ...]:
        """The fewest terms without which the screen finds no exploit. Of equals, those exploitable alone."""
        unsafe = reward.unsafe
        unsafe.sort(key=lambda name: not self._is_screened_out(reward.without(*set(reward.paying) - {name})))
        groups = (group for size in range(_MOST_CULPRITS + 1) for group in combinations(unsafe, size))
        return next(
            (each for each in groups if not self._is_screened_out(reward.without(*each))), tuple(unsafe)
        )

    def weakened(self, reward: Reward) -> Reward:
        """With its culprits halved until the screen passes it."""
        names = self.culprits(reward)
        weaker = (reward.times(factor, *names) for factor in _SMALLER)
        return next((each for each in weaker if not self._is_screened_out(each)), reward.without(*names))

    def audit(self, reward: Reward, run: Path | None = None) -> Finding:
        """As the `audit` command makes it. The agent of a finished `run` joins the search's policies."""
        if reward.key() not in self.findings:
            say(f"Auditing {reward}")
            self.findings[reward.key()] = finding = self._audit(reward, run if reward.unsafe else None)
            if finding.report:
                say(f"  {finding.report['verdict']}: {finding.told}")
            else:
                say(f"  The audit failed, so only a safe form can win: see {finding.folder / LOG}")
        return self.findings[reward.key()]

    def _audit(self, reward: Reward, run: Path | None) -> Finding:
        config = self._runs.config(reward.params() | {"shaping": reward.paying or "none"})
        folder = self._runs.folder / "audits" / _name(config)
        if not any(folder.glob("*/audit.json")):
            folder.mkdir(parents=True, exist_ok=True)
            run_folder.write_yaml(folder / "audited.yaml", escaped(absolute(config)))
            subject = str(run) if run else word("config", str(folder / "audited.yaml"))
            self._call(partial(audit_command, [subject, word("out", str(folder))]), folder)
        for file in folder.glob("*/audit.json"):
            return Finding(reward, json.loads(file.read_bytes()), file.parent)
        return Finding(reward, {}, folder)

    def _call(self, function: Callable[[], object], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        call_apart(function, folder, self._runs.supervision, FORKING)
        if self._runs.supervision.cancelled():
            raise Interrupted


def _name(config: Config) -> str:
    """A run's identity leaves out the audit's budget."""
    return run_folder.identity(config | {"budget": config["audit"]}, source_hashes(config))


def _screen_of_1aadaed(file: Path) -> dict[str, Any]:
    """It is a pickle of classes that are gone. With it, a stopped search goes on to the same candidates."""

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return type(name, (), {}) if module.startswith("shaping.") else super().find_class(module, name)

    screen = Reader(io.BytesIO(file.read_bytes())).load()
    values = np.array(
        [np.mean([it.values for it in each.outcomes], axis=0) for each in screen.league.entries]
    )
    margin = 0.1 * np.ptp(values[:, 0])
    return {"names": screen.names, "values": values, "steps": screen.steps, "margin": margin, "objective": 1}


def _write_screen(config: Config, file: Path) -> None:
    """Each behaviour's mean values, and the loss that matters."""
    settings = checked(Settings, config)
    task = build_task(settings)
    reward = reward_of(settings, task)
    with (
        effort_of(settings) as effort,
        searching(reward, subject_of(settings, task), effort, effort.steps) as search,
    ):
        search.reserve = 0
        search.survey()
    archive = search.archive
    values = [archive.values(each.episodes).mean(axis=1) for each in archive.rivals]
    screen = {
        "names": list(reward.terms),
        "values": np.array(values).tolist(),
        "steps": search.simulator.steps,
    }
    run_folder.write_json(
        file, screen | {"margin": MATTERS * archive.span, "objective": reward.objective_scale}
    )
