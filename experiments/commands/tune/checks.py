"""What is checked before a search makes its folder."""

from contextlib import closing

from gymnasium import spaces
from optuna.distributions import BaseDistribution

from experiments.commands.tune.reward.weights import Weights
from experiments.commands.tune.space import Tuning
from experiments.display import say
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.settings.overrides import word
from experiments.settings.paths import locate
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import Config
from experiments.training.agent import checked_agent
from experiments.training.experiment import build
from experiments.training.fitting import with_matches

_FEWEST_RUNS = 4


def workable(
    space: dict[str, BaseDistribution], settings: Settings, search: str | None
) -> dict[str, BaseDistribution]:
    """Without a key that the learner cannot take on this task."""
    checked_agent(settings)
    if "agent.n_steps" not in space or settings.agent["name"] == "ppo" or not _sees_a_dict(settings):
        return space
    say("agent.n_steps is not searched: with Dict observations, Stable-Baselines3 replays single steps only.")
    if len(space) == 1:
        raise BadInput(f"search={search} leaves nothing to search with these settings")
    return {key: values for key, values in space.items() if key != "agent.n_steps"}


def _sees_a_dict(settings: Settings) -> bool:
    task = build_task(settings)
    with closing(task.trial_engine()) as engine:
        return isinstance(task.view.space if task.view else engine.observation_space, spaces.Dict)


def matched_terms(config: Config) -> list[str]:
    """The overrides that name each match of `reward.terms`, since a search gives each its own scale."""
    terms = with_matches(config, build_task(checked(Settings, config)))["shaping"]
    return [
        word(f"shaping.{name}.fn", term["fn"])
        for name, term in terms.items()
        if name not in config["shaping"]
    ]


def check_reward(config: Config, tuning: Tuning) -> None:
    if not config["shaping"]:
        raise BadInput(
            "search=reward tunes the terms that are selected, and none is: add shaping=[a,b], or config=FILE"
        )
    if tuning.trials < _FEWEST_RUNS:
        raise BadInput(f"tune.trials={tuning.trials}: search=reward needs at least {_FEWEST_RUNS} full runs")
    Weights(config, tuning)
    if not tuning.train:
        build(config | {"audit": config["audit"] | {"enabled": False}}).close()
    elif tuning.objective != "final":
        raise BadInput(f"tune.objective={tuning.objective} has no effect: tune.train returns the score")
    elif (location := tuning.train.rpartition(":")[0]) == "" or not locate(location):
        raise BadInput(f"tune.train={tuning.train}: there is no such file or module. Write file.py:name")
