"""Call each of a user's functions once, so that one that cannot work is refused before training."""

import itertools
import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.settings.user_code import blamed_on
from experiments.training.terms import measure_of, raw_term
from shaping import Context, FunctionTerm, ShapingError, Step, Term
from shaping.randomness import private_randomness
from shaping.rollout import random_steps
from shaping.step import copy_step, take_step
from shaping.terms.base import one_each


def try_functions(settings: Settings, task: Task) -> None:
    checks: dict[tuple[str, str], Callable[[], Term]] = {
        (f"shaping.{name}.{option}", entry[option]): partial(raw_term, name, settings, task)
        for name, entry in settings.shaping.items()
        for option in ("fn", "potential")
        if re.search(r":|^info\.", str(entry.get(option)))
    }
    checks |= {
        (f"limits.{name}.fn", limit.fn): partial(measure_of, name, settings, task)
        for name, limit in settings.limits.items()
    }
    if (objective := task.objective()) is not None:
        checks = {("env.objective", str(settings.env.objective)): partial(FunctionTerm, objective)} | checks
    if not checks:
        return
    with private_randomness(0):
        step, observed, actions = _one_step(task)
        # With as many envs as an observation has entries, a function of one observation seems to work.
        parts = [*(observed.values() if isinstance(observed, spaces.Dict) else [observed]), actions]
        n = settings.n_envs
        sizes = [n, n + 1] if n > 1 and any(n in (part.shape or ()) for part in parts) else [n]
        for ((key, reference), make), size in itertools.product(checks.items(), sizes):
            term, batch = make(), take_step(step, np.zeros(size, int))
            try:
                with blamed_on(f"{key}={reference}", "it"):
                    term.setup(Context(size, settings.gamma, observed, actions, task.horizon, task.view))
                    term.reset(batch.obs, np.ones(size, bool))
                    one_each(term(copy_step(batch)), size, term)
            except BadInput as error:
                cause = error.__cause__
                message = f"{key}={reference}: {cause}" if isinstance(cause, ShapingError) else str(error)
                if isinstance(cause, AttributeError) and cause.name in Step.__slots__ and key.endswith(".fn"):
                    advice = "This shipped term's fn takes observations: give a bonus a name of your own"
                    raise BadInput(f"{message}\n{advice}") from None
                raise BadInput(message + _advice(reference, observed)) from None


def _one_step(task: Task) -> tuple[Step, Any, Any]:
    """With the environment's own reward, since the objective has yet to be tried."""
    with closing(task.trial_engine()) as engine:
        return next(random_steps(engine)), engine.observation_space, engine.action_space


def _advice(reference: str, observed: Any) -> str:
    if isinstance(observed, spaces.Dict):
        return f"\nHere an observation is a dict of {', '.join(observed)}, each with one row for each env"
    return (
        ("\nIt gets a batch, with one row for each env: write obs[:, 0], and not obs[0]")
        if (":" in reference)
        else ""
    )
