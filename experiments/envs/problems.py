"""Where a table comes from: a user's file, or one of the Bayes-adaptive tasks that are shipped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np

from experiments.errors import BadInput
from experiments.settings.files import read_mapping
from experiments.settings.schema import Count, Settings, checked_arguments
from shaping import Bandit, FinitePrior
from shaping.exact.bamdp import BayesAdaptive

BAYES_ADAPTIVE = ("caterpillar", "bandit", "hint_bandit", "bamdp")
_ARMS, _CONSOLATIONS = 8, (0.0, 0.2)
T = TypeVar("T")


def from_file(file: str | None, build: Callable[..., T], required: tuple[str, ...]) -> T:
    if file is None:
        raise BadInput(f"this env needs env.file=FILE: YAML, JSON or NPZ that holds {', '.join(required)}")
    content = (
        _read_arrays(Path(file)) if file.lower().endswith(".npz") else read_mapping(Path(file), "env.file")
    )
    if missing := [key for key in required if key not in content]:
        raise BadInput(f"env.file={file} lacks {', '.join(missing)}")
    kinds = {**dict.fromkeys(content, Any), "horizon": Count | None}
    try:
        return build(**checked_arguments(build, content, "env.file", kinds))
    except (ValueError, TypeError) as error:
        raise BadInput(f"env.file={file}: {error}") from None


def _read_arrays(path: Path) -> dict[str, Any]:
    try:
        with np.load(path.expanduser()) as arrays:
            return {key: array.item() if array.ndim == 0 else array for key, array in arrays.items()}
    except (OSError, ValueError, BadZipFile) as error:
        raise BadInput(f"env.file={path}: {error}") from None


def bayes_problem(settings: Settings) -> BayesAdaptive:
    env = settings.env
    if env.name == "bandit":
        if not env.priors:
            raise BadInput("env.priors needs a pair [a, b] for each arm")
        return Bandit(env.priors, env.pulls)
    if env.name == "bamdp":
        return from_file(env.file, FinitePrior, ("prior", "transitions", "rewards"))
    if env.name == "hint_bandit":
        return _hint_bandit(env.pulls)
    if env.name != "caterpillar":
        raise BadInput(f"env={env.name} is not a Bayes-adaptive task. Choices: {', '.join(BAYES_ADAPTIVE)}")
    # Lidayan, Dennis and Russell give the weed's 21, the cost of 5 and the chance of 0.1.
    moves = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    problem = FinitePrior([0.1, 0.9], [moves, moves], [[[21, -5], [bush, -5]] for bush in (150, 0)])
    problem.name, problem.state_names, problem.action_names = (
        "the caterpillar",
        ["weed", "bush"],
        ["eat", "move"],
    )
    return problem


def _hint_bandit(pulls: int) -> FinitePrior:
    """One arm gives 1, and all others the same consolation. The hint gives nothing, and names the good arm.

    It follows the bandit with an informative arm of Wang et al. (2016), Learning to reinforcement learn.
    """
    moves, pays = [], []
    for good in range(_ARMS):
        for consolation in _CONSOLATIONS:
            shown = np.eye(1 + _ARMS)[[0] * _ARMS + [1 + good]]
            moves.append([shown] * (1 + _ARMS))
            pays.append([[*np.where(np.arange(_ARMS) == good, 1.0, consolation), 0.0]] * (1 + _ARMS))
    problem = FinitePrior(np.full(len(moves), 1 / len(moves)), moves, pays, horizon=pulls)
    problem.name = "the bandit with a hint"
    problem.state_names = ["no hint", *(f"hint at arm {arm}" for arm in range(_ARMS))]
    problem.action_names = [*(f"arm {arm}" for arm in range(_ARMS)), "hint"]
    return problem
