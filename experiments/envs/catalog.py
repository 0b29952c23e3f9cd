"""From the name of an `env` to its task."""

from pathlib import Path

from experiments.envs.batched import BatchedTask, PoolTask
from experiments.envs.gym import GymTask
from experiments.envs.minigrid.noisy_tv import MAZES, NoisyTvTask
from experiments.envs.minigrid.task import MiniGridTask
from experiments.envs.mountaincar import MountainCarTask
from experiments.envs.problems import BAYES_ADAPTIVE
from experiments.envs.tables import BayesTask, TableTask
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.paths import allow_local_imports
from experiments.settings.schema import Settings

_TASKS: dict[str, type[Task]] = {
    "minigrid": MiniGridTask,
    "noisy_tv": NoisyTvTask,
    "mountaincar": MountainCarTask,
    "gym": GymTask,
    "batched": BatchedTask,
    "envpool": PoolTask,
    "atari": PoolTask,
    "mdp": TableTask,
    **dict.fromkeys(BAYES_ADAPTIVE, BayesTask),
}


def build_task(settings: Settings) -> Task:
    if (settings.env.name == "noisy_tv") != (settings.env.id in MAZES):
        raise BadInput(f"env=noisy_tv goes with env.id={' or '.join(MAZES)}, and those go with no other env")
    allow_local_imports(Path.cwd())
    return _TASKS[settings.env.name](settings)
