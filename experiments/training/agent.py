"""Build the agent that the settings describe."""

import inspect
import io
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import stable_baselines3 as sb3
import torch
from gymnasium import Space, spaces
from pydantic import Field
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

import agents
from experiments.errors import BadInput, unknown
from experiments.settings import schema
from experiments.settings.schema import Count, Positive, Settings, Share, checked, checked_arguments

_SET_ELSEWHERE = ("seed", "device", "env")
_OUR_OWN = ("learner", "decay_rate")
_WIDEST_CPU_LAYER = 512
_RANGES: dict[str, Any] = {
    **dict.fromkeys(
        ("n_steps", "batch_size", "n_epochs", "buffer_size", "target_update_interval", "stats_window_size"),
        Count,
    ),
    **dict.fromkeys(("gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps"), Share),
    **dict.fromkeys(("learning_rate", "ent_coef", "vf_coef"), schema.NotNegative),
    **dict.fromkeys(("clip_range", "max_grad_norm"), Positive),
    **dict.fromkeys(("clip_range_vf", "target_kl"), Positive | None),
    "exploration_fraction": schema.PositiveShare,
    "learning_starts": schema.CountOrZero,
    "gradient_steps": Annotated[int, Field(ge=-1)],
    "train_freq": Count | tuple[Count, Literal["step", "episode"]],
    "policy": Literal["auto", "MlpPolicy", "CnnPolicy", "MultiInputPolicy"],
}


def _agent_class(settings: Settings) -> type[sb3.PPO | sb3.DQN]:
    learner: str = checked(Literal["tuned", "stock"], settings.agent["learner"], "agent.learner")
    library = agents if learner == "tuned" else sb3
    return cast(type[sb3.PPO | sb3.DQN], getattr(library, settings.agent["name"].upper()))


def argument_names(agent: str) -> set[str]:
    """The keys under `agent`."""
    names = {*inspect.signature(getattr(sb3, agent.upper())).parameters, *_OUR_OWN}
    return {name for name in names - {"gamma", *_SET_ELSEWHERE} if not name.startswith("_")}


def choose_device(settings: Settings, observed: Space[Any]) -> str:
    """With `auto`, a GPU for convolutions and wide layers. Small perceptrons are faster on the CPU."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise BadInput("device=cuda, but torch finds no GPU here; choose cpu or auto")
    if settings.device != "auto":
        return settings.device
    layers = (settings.agent.get("policy_kwargs") or {}).get("net_arch") or []
    towers = layers.values() if isinstance(layers, dict) else [layers]
    wide = any(width > _WIDEST_CPU_LAYER for tower in towers for width in tower)
    images = any(map(is_image_space, observed.values() if isinstance(observed, spaces.Dict) else [observed]))
    return "cuda" if (wide or images) and torch.cuda.is_available() else "cpu"


def checked_agent(settings: Settings) -> dict[str, Any]:
    """Stable-Baselines3's arguments, each of the right type and in range."""
    given = {key: value for key, value in settings.agent.items() if key not in ("name", *_OUR_OWN)}
    for key in _SET_ELSEWHERE:
        if key in given:
            raise BadInput(f"agent.{key} is set for the whole run: use {key}=")
    known = argument_names(settings.agent["name"])
    for key in given.keys() - known:
        raise unknown(f"setting agent.{key}", key, known)
    arguments = checked_arguments(_agent_class(settings), given, "agent", _RANGES)
    if "episode" in str(arguments.get("train_freq")) and settings.n_envs > 1:
        raise BadInput("agent.train_freq in episodes needs n_envs=1")
    network = arguments["policy_kwargs"] = dict(arguments.get("policy_kwargs") or {})
    if network.get("net_arch") is not None:
        towers = dict[Literal["pi", "vf"], list[Count]]
        shape = list[Count] | towers if settings.agent["name"] == "ppo" else list[Count]
        network["net_arch"] = checked(shape, network["net_arch"], "agent.policy_kwargs.net_arch")
    for key, module in (("activation_fn", torch.nn), ("optimizer_class", torch.optim)):
        if key in network:
            name = str(network[key]).rpartition(".")[2]
            if not isinstance(getattr(module, name, None), type):
                raise BadInput(f"agent.policy_kwargs.{key}={name} is no class of {module.__name__}")
            network[key] = getattr(module, name)
    if checked(bool, settings.agent["decay_rate"], "agent.decay_rate"):
        arguments["learning_rate"] = LinearSchedule(arguments["learning_rate"], 0.0, 1.0)
    return arguments


def load_agent(
    settings: Settings, file: Path | io.BytesIO, venv: VecEnv | None, device: str
) -> BaseAlgorithm:
    with warnings.catch_warnings():
        # Stable-Baselines3 takes the n-step buffer that it chose itself for a custom one.
        warnings.filterwarnings("ignore", "`n_steps=.*` is ignored")
        return _agent_class(settings).load(file, venv, device)


def build_agent(settings: Settings, venv: VecEnv, device: str) -> BaseAlgorithm:
    arguments, observed = checked_agent(settings), venv.observation_space
    if settings.agent["name"] == "dqn" and not isinstance(venv.action_space, spaces.Discrete):
        raise BadInput(
            f"agent=dqn needs discrete actions, and {settings.env.id} has {venv.action_space}: use agent=ppo"
        )
    if arguments["policy"] == "auto":
        single = "CnnPolicy" if is_image_space(observed) else "MlpPolicy"
        arguments["policy"] = "MultiInputPolicy" if isinstance(observed, spaces.Dict) else single
    try:
        model = _agent_class(settings)(
            env=venv, gamma=settings.gamma, seed=settings.seed, device=device, **arguments
        )
    except (AssertionError, TypeError, ValueError, MemoryError) as error:
        raise BadInput(
            f"Stable-Baselines3 refuses these agent settings: {str(error).splitlines()[0]}"
        ) from error
    return model
