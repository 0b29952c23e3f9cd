"""Play a simulator at random, and write down its reward as named terms."""

import itertools
import json
import os
import re
import shlex
import textwrap
from contextlib import closing, suppress
from pathlib import Path

import jinja2
import numpy as np
import yaml

from experiments.commands.init.formula import Formula, formula_of
from experiments.display import say, working
from experiments.envs.catalog import build_task
from experiments.envs.task import Task
from experiments.envs.users_task import UsersTask
from experiments.errors import BadInput
from experiments.settings.composing import Composer, least_settings
from experiments.settings.hydra_files import escaped
from experiments.settings.paths import absolute
from experiments.settings.schema import Settings, checked
from experiments.settings.user_code import blamed_on
from shaping.errors import ShapingError
from shaping.randomness import private_randomness
from shaping.rollout import random_steps
from shaping.step import Floats

_STEPS = 2000
_TEMPLATE = Path(__file__).parent / "templates" / "starter.yaml.jinja"


def main(overrides: list[str]) -> int:
    composed = Composer()(overrides)
    settings = checked(Settings, composed.config)
    with working(f"Playing {_STEPS:,} random steps"):
        task = build_task(settings)
        if not isinstance(task, UsersTask):
            raise BadInput("init is for a simulator: choose one with env=gym, env=batched or env=envpool")
        columns, reward = _played(task)
        left_out = sorted(task.batch_wide_keys & columns.keys())
    columns = {key: values for key, values in columns.items() if key not in left_out}
    given = least_settings(composed.config, composed.chosen)
    given = {key: value for key, value in given.items() if key not in ("shaping", "reward", "out")}
    folder = Path(settings.out).expanduser() if "out" in composed.chosen else Path()
    formula = formula_of(columns, reward)
    finding, given = _finding(formula, reward, left_out), given if folder == Path() else absolute(given)
    factors = formula.factors if formula else {}
    text = jinja2.Template(_TEMPLATE.read_text("utf-8"), trim_blocks=True, keep_trailing_newline=True).render(
        finding=textwrap.wrap(finding, 100),
        given=yaml.safe_dump(escaped(given), sort_keys=False, allow_unicode=True),
        objective=settings.env.objective,
        formula=formula,
        terms=zip(_names(list(factors)), factors.items(), strict=True),
        columns=columns,
        factors=json.dumps(escaped(factors)),
        quoted=_quoted,
    )
    file = _written(folder, text)
    word = shlex.quote(f"config={os.path.relpath(file)}")
    say(f"{finding}\nRead the file, and then train with {word}\n{file}")
    return 0


def _played(task: Task) -> tuple[dict[str, Floats], Floats]:
    """Each key of `info` that holds one number, or 0; and the simulator's own reward."""
    with private_randomness(0), closing(task.trial_engine()) as engine, blamed_on(task.settings.id, "step"):
        steps = [(step.info, step.base_reward[0]) for step in itertools.islice(random_steps(engine), _STEPS)]
    infos, rewards = zip(*steps, strict=True)
    columns = {}
    for key in sorted(set().union(*(info.names() for info in infos))):
        with suppress(ShapingError):
            columns[key] = np.array([info.numbers(key, 0.0)[0] for info in infos])
    return {key: column for key, column in columns.items() if np.isfinite(column).all()}, np.array(rewards)


def _finding(formula: Formula | None, reward: Floats, left_out: list[str]) -> str:
    if left_out:
        keys = ", ".join(f"info.{key}" for key in left_out)
        return (
            f"{_finding(formula, reward, [])} Left out, since each is one number for all envs together, "
            f"such as their mean, and cannot reward what one env did: {keys}."
        )
    if formula is None:
        return "No numbers in info add up to the reward on every step played, so the reward is left whole."
    factors, count = set(formula.factors.values()), len(formula.factors)
    parts = f"the sum of {count} numbers in info" if count > 1 else f"info.{next(iter(formula.factors))}"
    text = f"On all of {_STEPS:,} random steps, the reward is {parts}"
    if factors != {1}:
        text += f" times {factors.pop():g}" if len(factors) == 1 else ", each at its scale"
    if formula.floor is not None:
        text += (
            f", with a floor of {formula.floor:g} that held on {np.mean(reward == reward.min()):.0%} of them"
        )
    return f"{text}."


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./-]+", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(escaped(text))


def _names(keys: list[str]) -> list[str]:
    """Without the beginning that all keys share."""
    shared = re.sub(r"[^._/]*$", "", os.path.commonprefix(keys))  # noqa: RUF071  (They are no paths.)
    names = [re.sub(r"[^\w-]", "_", key.removeprefix(shared)) or "term" for key in keys]
    is_taken = [name in (*names[:at], "floor", "none") for at, name in enumerate(names)]
    return [f"{name}_{at}" if is_taken[at] else name for at, name in enumerate(names)]


def _written(folder: Path, text: str) -> Path:
    """Under a name that is free."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        file = folder.absolute() / f"reward{f'-{number}' * (number > 1)}.yaml"
        with suppress(FileExistsError), file.open("x", encoding="utf-8") as stream:
            stream.write(text)
            break
    return file
