"""Build the agent that the settings describe."""

import inspect
import io
import re
import warnings
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import torch
from gymnasium import Space, spaces
from pydantic import Field
from stable_baselines3.common import torch_layers
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

import agents
from experiments.errors import BadInput, unknown
from experiments.settings import schema
from experiments.settings.schema import Count, Positive, Settings, Share, checked, checked_arguments
from experiments.settings.user_code import load_class


class _Agent(NamedTuple):
    name: str
    """Its class: in `library`, and in `agents` too if there is a tuned one."""
    library: str = "stable_baselines3"
    actions: tuple[type, str] = (Space, "any")
    towers: Any = Literal["pi", "vf"]
    """The keys of a `net_arch` that is a dict."""
    policy: str = "Policy"


_AGENTS = {
    "ppo": _Agent("PPO"),
    "dqn": _Agent("DQN", actions=(spaces.Discrete, "discrete"), towers=None),
    "sac": _Agent("SAC", actions=(spaces.Box, "continuous"), towers=Literal["pi", "qf"]),
    "recurrent_ppo": _Agent("RecurrentPPO", "sb3_contrib", policy="LstmPolicy"),
}
_SET_ELSEWHERE = ("seed", "device", "env")
_OUR_OWN = ("learner", "decay_rate")
_WIDEST_CPU_LAYER = 512
_Width = Annotated[Count, Field(le=16_384)]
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
}


def _stock_class(agent: str) -> type[BaseAlgorithm]:
    try:
        kind: type[BaseAlgorithm] = getattr(import_module(_AGENTS[agent].library), _AGENTS[agent].name)
    except ImportError:
        raise BadInput(f"agent={agent} needs the extra: pip install 'shaping-lab[recurrent]'") from None
    return kind


def _agent_class(settings: Settings) -> Any:
    learner: str = checked(Literal["tuned", "stock"], settings.agent["learner"], "agent.learner")
    stock = _stock_class(settings.agent["name"])
    return getattr(agents, stock.__name__, stock) if learner == "tuned" else stock


def argument_names(agent: str) -> set[str]:
    """The keys under `agent`."""
    names = {*inspect.signature(_stock_class(agent)).parameters, *_OUR_OWN}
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
    agent = _AGENTS[settings.agent["name"]]
    for key in given.keys() & {"replay_buffer_class", "rollout_buffer_class"}:
        if str(given[key]).endswith("HerReplayBuffer"):
            raise BadInput(
                f"agent.{key}: HerReplayBuffer computes rewards anew, without the objective or the terms"
            )
        given[key] = given[key] and load_class(str(given[key]), f"agent.{key}")
    if isinstance(given.get("policy_kwargs"), str):
        raise BadInput(
            "agent.policy_kwargs takes parts, and no Python: write agent.policy_kwargs.net_arch=[64,64]"
        )
    ranges = _RANGES | {
        "policy": Literal[("auto", *(f"{kind}{agent.policy}" for kind in ("Mlp", "Cnn", "MultiInput")))]
    }
    if agent.name == "SAC" and str(given.get("ent_coef")).startswith("auto"):
        ranges["ent_coef"] = str
    arguments = checked_arguments(_stock_class(settings.agent["name"]), given, "agent", ranges)
    if "episode" in str(arguments.get("train_freq")) and settings.n_envs > 1:
        raise BadInput("agent.train_freq in episodes needs n_envs=1")
    arguments["policy_kwargs"] = _network(dict(arguments.get("policy_kwargs") or {}), agent)
    arguments |= {"verbose": 0, "tensorboard_log": None}
    if checked(bool, settings.agent["decay_rate"], "agent.decay_rate"):
        arguments["learning_rate"] = LinearSchedule(arguments["learning_rate"], 0.0, 1.0)
    return arguments


def _network(network: dict[str, Any], agent: _Agent) -> dict[str, Any]:
    """`policy_kwargs`, with each name of a class replaced by the class."""
    layers: Any = list[_Width] | dict[agent.towers, list[_Width]] if agent.towers else list[_Width]  # type: ignore[name-defined]
    for key, kind in (("net_arch", layers), ("lstm_hidden_size", _Width)):
        if network.get(key) is not None:
            network[key] = checked(kind, network[key], f"agent.policy_kwargs.{key}")
    for key, home in (
        ("activation_fn", torch.nn),
        ("optimizer_class", torch.optim),
        ("features_extractor_class", torch_layers),
    ):
        if key in network:
            reference = str(network[key])
            own = getattr(home, reference.rpartition(".")[2], None)
            is_own = isinstance(own, type) and re.fullmatch(r"((th|torch|nn|optim)\.)*\w+", reference)
            network[key] = own if is_own else load_class(reference, f"agent.policy_kwargs.{key}")
    return network


def load_agent(
    settings: Settings, file: Path | io.BytesIO, venv: VecEnv | None, device: str
) -> BaseAlgorithm:
    with warnings.catch_warnings():
        # Stable-Baselines3 takes the n-step buffer that it chose itself for a custom one.
        warnings.filterwarnings("ignore", "`n_steps=.*` is ignored")
        model: BaseAlgorithm = _agent_class(settings).load(file, venv, device)
    return model


def build_agent(settings: Settings, venv: VecEnv, device: str) -> BaseAlgorithm:
    arguments, observed = checked_agent(settings), venv.observation_space
    agent = _AGENTS[name := settings.agent["name"]]
    if not isinstance(venv.action_space, agent.actions[0]):
        raise BadInput(
            f"agent={name} needs {agent.actions[1]} actions, and {settings.env.id} has "
            f"{venv.action_space}: use agent=ppo"
        )
    if arguments["policy"] == "auto":
        kind = (
            "MultiInput"
            if isinstance(observed, spaces.Dict)
            else "Cnn"
            if is_image_space(observed)
            else "Mlp"
        )
        arguments["policy"] = f"{kind}{agent.policy}"
    try:
        model: BaseAlgorithm = _agent_class(settings)(
            env=venv, gamma=settings.gamma, seed=settings.seed, device=device, **arguments
        )
    except (AssertionError, TypeError, ValueError, MemoryError, RuntimeError) as error:
        raise BadInput(
            f"Stable-Baselines3 refuses these agent settings: {' '.join(str(error).split())[:300]}"
        ) from error
    return model
