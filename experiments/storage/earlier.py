"""Which stored run or search a command with `resume=true` means."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.errors import BadInput, MayResume
from experiments.settings.fingerprints import changed_files, changed_variables
from experiments.settings.paths import absolute
from experiments.settings.roles import essentials, role_of
from experiments.settings.schema import AUTO, FITTED, Count, checked
from experiments.settings.stored import read_record, read_stored, working_folder
from experiments.settings.tree import Config, flatten, merged, nested
from experiments.storage.lineage import extended
from experiments.storage.run_folder import pretraining

_NEVER_BY_DEFAULT = ("init_from", "label", "agent.name", "shaping", "notes", "env.privileged")


def comparable(config: Config) -> Config:
    """Flat, and equal however the numbers and the paths were typed."""
    flat = dict(flatten(essentials(absolute(config)))) | {"shaping": sorted(config["shaping"])}
    return dict(json.loads(json.dumps(flat, default=str), parse_int=float))


def _kind(values: Config) -> str:
    """What no better default changes, but for the seed."""

    def is_fixed(key: str) -> bool:
        own = role_of(key).text and any(sign in str(values[key]) for sign in (":", "info."))
        task = role_of(key).changes == "task" and key != "gamma"
        return own or task or key in _NEVER_BY_DEFAULT or key.startswith(("notes.", "limits.", "reward."))

    return json.dumps({key: values[key] for key in filter(is_fixed, values)}, sort_keys=True)


@dataclass(eq=False)
class Stored:
    folder: Path
    config: Config
    as_asked: bool = False
    """Whether it is compared as it was before it was fitted to its task."""

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_record(self.folder)

    @cached_property
    def values(self) -> Config:
        keys = self.record.get("fitted", ()) if self.as_asked else ()
        terms = {name: term for name, term in self.config["shaping"].items() if f"shaping.{name}" not in keys}
        return comparable(
            merged(self.config | {"shaping": terms}, nested((key, AUTO) for key in FITTED if key in keys))
        )

    @cached_property
    def changed(self) -> dict[str, str]:
        return changed_files(self.config, self.record, working_folder(self.folder))

    @cached_property
    def has_another_source(self) -> bool:
        """Whether its `init_from` now means another run than it did. One that is gone does not count."""
        if not (before := self.record.get("init_from")):
            return False
        try:
            return bool(pretraining(self.config, self.folder)["init_from"]["variant"] != before["variant"])
        except BadInput:
            return False

    def differences(self, values: Config, keys: Iterable[str] | None = None) -> list[str]:
        keys = sorted(values | self.values) if keys is None else keys
        return [key for key in keys if values.get(key) != self.values.get(key)]

    def progress(self) -> tuple[bool, bool, int, Path]:
        saved = (self.folder / "checkpoint.pkl").exists()
        return self.record.get("status") == "finished", saved, self.record.get("steps") or 0, self.folder

    def under(self, today: Config) -> Config:
        """Its settings, with today's wherever they make no other run."""
        free = (pair for pair in flatten(today) if role_of(pair[0]).changes == "nothing")
        return dict(merged(self.config, nested(free)))


class Earlier:
    """What the `files` of settings describe, as it stands when this is made."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_kind: dict[str, list[Stored]] = defaultdict(list)
        self._by_seed: dict[tuple[str, str], list[Stored]] = defaultdict(list)
        for file in files:
            try:
                stored = Stored(file.parent, read_stored(file))
                views = [
                    stored,
                    *([replace(stored, as_asked=True)] if stored.record.get("fitted") else []),
                ]
                kinds = [_kind(view.values) for view in views]
            except (BadInput, KeyError, TypeError, AttributeError):  # It is damaged, or another tool's.
                continue
            for each, kind in zip(views, kinds, strict=True):
                self._by_kind[kind].append(each)
                self._by_seed[kind, str(each.values.get("seed"))].append(each)

    @classmethod
    def runs(cls, out: str | Path) -> "Earlier":
        results = Path(out).expanduser().absolute().rglob("result.json")
        return cls(file.with_name("config.yaml") for file in results)

    def find(self, config: Config, chosen: Collection[str] | None = None) -> Stored | None:
        """The one with these settings; or else, given the keys that are `chosen`, one that differs only
        where both took the defaults of their day. Its code and data must be unchanged."""
        values = comparable(config)
        same = [
            run for run in self._by_seed[_kind(values), str(values["seed"])] if not run.has_another_source
        ]
        found = [run for run in same if not run.differences(values) and not run.changed]
        if not found and chosen is not None:
            found = [run for run in same if _same_choices(run, values, chosen) and not run.changed]
        return max(found, key=Stored.progress, default=None)

    def sibling(self, config: Config, chosen: Collection[str]) -> Config:
        """The settings for a new seed: those of the other seeds, so that they can be compared."""
        values = comparable(config)
        others = [(run, values | {"seed": run.values["seed"]}) for run in self._by_kind[_kind(values)]]
        if all(run.differences(like) for run, like in others):
            for run, like in others:
                if _same_choices(run, like, chosen) and not run.changed:
                    return run.under(config) | {"seed": config["seed"]}
        return config

    def doubtful(self, config: Config, chosen: Collection[str]) -> list[Stored]:
        """Those that agree with all that is `chosen`, and did not record what their own user set."""
        values = comparable(config)
        return [
            run
            for run in self._by_seed[_kind(values), str(values["seed"])]
            if "chosen" not in run.record and not run.differences(values, chosen) and not run.changed
        ]


def _same_choices(stored: Stored, values: Config, chosen: Collection[str]) -> bool:
    return "chosen" in stored.record and not stored.differences(values, [*chosen, *stored.record["chosen"]])


def cannot_tell(folder: Path, differences: Collection[str]) -> MayResume:
    where = f" It differs in {', '.join(differences)}, which may be older defaults." if differences else ""
    return MayResume(
        f"an earlier release made {folder}, which may be what this command means.{where}", folder
    )


def refuse_other_variables(folder: Path, env_set: Mapping[str, str]) -> None:
    if names := changed_variables(read_record(folder), env_set):
        raise BadInput(
            f"{folder} began with another value of {', '.join(names)}, from hydra.job.env_set: give the "
            "same value again, or start a new run"
        )


def _steps_to_an_update(config: Config) -> int:
    """A rollout, or the refilling of the replay buffer. The defaults are Stable-Baselines3's."""
    agent, n_envs = config["agent"], config["n_envs"]
    is_ppo = agent["name"].endswith("ppo")
    each, first = (
        (agent.get("n_steps", 2048), 0)
        if is_ppo
        else (agent.get("train_freq", 4), agent.get("learning_starts", 100))
    )
    is_known = all(isinstance(number, int) for number in (each, first, n_envs))
    return int(first + (1 if is_ppo else 2) * each * n_envs) if is_known else 0


def with_more_steps(stored: Stored, config: Config) -> Config | None:
    """For `resume=FOLDER`: the settings of the run that trains it further, if `config` has more steps."""
    steps = checked(Count, config["steps"], "steps")
    if steps <= stored.config["steps"]:
        return None
    refuse_changes(stored, config | {"steps": stored.config["steps"]})
    if steps < (least := stored.config["steps"] + _steps_to_an_update(config)):
        raise BadInput(f"with steps={steps} the agent would not be updated again: set steps={least} or more")
    return extended(config | {"steps": stored.config["steps"]}, steps)


def refuse_changes(stored: Stored, config: Config) -> None:
    """For `resume=FOLDER`, which cannot make another run."""
    if differing := stored.differences(comparable(config)):
        key = differing[0]
        value = dict(flatten(stored.config)).get(key)
        if sorted(config["shaping"]) != sorted(stored.config["shaping"]):
            key, value = "shaping", f"[{','.join(stored.config['shaping']) or 'none'}]"
        rule = "can only be raised" if key == "steps" else "must stay"
        raise BadInput(
            f"{stored.folder} has {key}={value}, which {rule}. "
            "For another, start a new run, perhaps with init_from"
        )
    if stored.changed:
        raise BadInput(
            f"{', '.join(stored.changed)} changed since {stored.folder} began: undo that, or start a new run"
        )
