"""Build the agent that the settings describe."""

import inspect
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import torch
from gymnasium import Space, spaces
from pydantic import Field
from stable_baselines3.common import torch_layers
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

import agents
from agents.q_layers import with_layer_norm
from experiments.envs.task import Task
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
    "sac": _Agent("SAC", actions=(spaces.Box, "continuous, bounded"), towers=Literal["pi", "qf"]),
    "recurrent_ppo": _Agent("RecurrentPPO", "sb3_contrib", policy="LstmPolicy"),
}
_SET_ELSEWHERE = ("seed", "device", "env")
_OUR_OWN = ("learner", "decay_rate", "normalize_values")
_OPTIONS = {
    "dqn": ("layer_norm", "double", "dueling"),
    "ppo": ("cuda_graphs",),
}  # Of the classes in `agents`.
_Width = Annotated[Count, Field(le=16_384)]
_RANGES: dict[str, Any] = {
    **dict.fromkeys(
        ("n_steps", "batch_size", "n_epochs", "buffer_size", "target_update_interval"),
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


def stock_class(agent: str) -> type[BaseAlgorithm]:
    kind: type[BaseAlgorithm] = getattr(import_module(_AGENTS[agent].library), _AGENTS[agent].name)
    return kind


def _own_learner(settings: Settings) -> Any:
    """The user's class, if `agent.learner` names one."""
    learner = str(settings.agent.get("learner", "tuned"))
    if learner in ("tuned", "stock"):
        return None
    if ":" not in learner:
        raise BadInput(f"agent.learner={learner}: choose tuned, stock or file.py:Class")
    return _subclass(learner, "agent.learner", BaseAlgorithm)


def _subclass(reference: str, key: str, base: type) -> Any:
    kind = load_class(reference, key)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise BadInput(f"{key}={reference} must be a subclass of {base.__module__}.{base.__name__}")
    return kind


def is_stock(settings: Settings) -> bool:
    """Whether the learner is Stable-Baselines3's own class, or a subclass of that and not of ours."""
    if own := _own_learner(settings):
        return not any(kind.__module__.startswith("agents.") for kind in own.__mro__)
    return settings.agent.get("learner") == "stock"


def _agent_class(settings: Settings, task: Task) -> Any:
    name, stock = settings.agent["name"], stock_class(settings.agent["name"])
    if task.masked and name != "ppo":
        raise BadInput(f"{settings.env.id} has action_masks(), which only agent=ppo obeys")
    if _own_learner(settings):
        base = import_module("sb3_contrib").MaskablePPO if task.masked else stock
        return _subclass(settings.agent["learner"], "agent.learner", base)
    if task.masked:
        return import_module("agents.contrib").MaskablePPO
    if name == "recurrent_ppo":
        return import_module("agents.contrib").RecurrentPPO
    return stock if is_stock(settings) else getattr(agents, stock.__name__)


def argument_names(agent: str) -> set[str]:
    """The keys under `agent`."""
    names = {*inspect.signature(stock_class(agent)).parameters, *_OUR_OWN}
    names.update(_OPTIONS.get(agent, ()))
    return {name for name in names - {"gamma", *_SET_ELSEWHERE} if not name.startswith("_")}


def checked_agent(settings: Settings) -> dict[str, Any]:
    """Stable-Baselines3's arguments, each of the right type and in range."""
    given = {key: value for key, value in settings.agent.items() if key not in ("name", *_OUR_OWN)}
    given = _without_auto(given, "agent")
    asked = settings.agent.get("normalize_values", False)
    normalized = asked != schema.AUTO and checked(bool, asked, "agent.normalize_values")
    if normalized and settings.agent["name"] == "sac":
        raise BadInput("agent.normalize_values is for PPO and DQN. For SAC, set env.reward_scale")
    for key in _SET_ELSEWHERE:
        if key in given:
            raise BadInput(f"agent.{key} is set for the whole run: use {key}=")
    known = argument_names(settings.agent["name"])
    own_learner = _own_learner(settings)
    more = (
        set(inspect.signature(own_learner).parameters) - known - {"args", "kwargs"} if own_learner else set()
    )
    for key in given.keys() - known - more:
        raise unknown(f"setting agent.{key}", key, known | more)
    own = {key: given.pop(key) for key in more & given.keys()}
    if ":" in str(given.get("policy")):
        own["policy"] = _subclass(given.pop("policy"), "agent.policy", BasePolicy)
    agent = _AGENTS[settings.agent["name"]]
    options = [
        key
        for key in _OPTIONS.get(settings.agent["name"], ())
        if checked(bool, given.pop(key, False), f"agent.{key}")
    ]
    if normalized and agent.name == "DQN":
        options.append("normalize_values")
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
    arguments = checked_arguments(stock_class(settings.agent["name"]), given, "agent", ranges) | own
    if "episode" in str(arguments.get("train_freq")) and settings.n_envs > 1:
        raise BadInput("agent.train_freq in episodes needs n_envs=1")
    arguments["policy_kwargs"] = _network(dict(arguments.get("policy_kwargs") or {}), agent)
    for option in options:
        if option == "layer_norm":  # Stable-Baselines3's own class takes it in this form.
            arguments["policy_kwargs"] = with_layer_norm(arguments["policy_kwargs"])
        elif is_stock(settings):
            raise BadInput(
                f"Stable-Baselines3's own {agent.name} lacks agent.{option}: set it to false, "
                "or use the class in agents, which is agent.learner=tuned"
            )
        else:
            arguments[option] = True
    if checked(bool, settings.agent.get("decay_rate", False), "agent.decay_rate"):
        arguments["learning_rate"] = _decaying(settings, arguments)
    return arguments


def _without_auto(section: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {
        key: _without_auto(value, f"{prefix}.{key}") if isinstance(value, dict) else value
        for key, value in section.items()
        if not (value == schema.AUTO and f"{prefix}.{key}" in schema.FITTED)
    }


def _decaying(settings: Settings, arguments: dict[str, Any]) -> LinearSchedule | float:
    """PPO reads its rate after a rollout, so the fall stops one rollout short of 0: every update learns."""
    name = settings.agent["name"]
    defaults = {
        key: parameter.default for key, parameter in inspect.signature(stock_class(name)).parameters.items()
    }
    rate, n_steps = (arguments.get(key, defaults[key]) for key in ("learning_rate", "n_steps"))
    rollout_share = settings.n_envs * n_steps / settings.steps if name.endswith("ppo") else 0.0
    return (
        float(rate) if rollout_share >= 1 else LinearSchedule(rate, rate * rollout_share, 1 - rollout_share)
    )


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


@contextmanager
def _without_false_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        # On loading, Stable-Baselines3 takes the n-step buffer that it chose itself for a custom one.
        warnings.filterwarnings("ignore", "`n_steps=.*` is ignored")
        # It advises the CPU for every MLP, however large.
        warnings.filterwarnings("ignore", "You are trying to run .* on the GPU")
        yield


def load_agent(
    settings: Settings, task: Task, file: Path | io.BytesIO, venv: VecEnv | None, device: str, **changes: Any
) -> BaseAlgorithm:
    """An agent that an earlier release trained knew nothing of masks, or of whole-number actions."""
    kind = _agent_class(settings, task)
    changes |= {"action_space": venv.action_space} if venv else {}
    if task.masked:
        data = load_from_zip_file(file, device="cpu")[0] or {}
        aliases = kind.policy_aliases.values()
        like = (aliase for aliase in aliases if aliase.__name__.endswith(data["policy_class"].__name__))
        changes |= {"policy_class": next(like, data["policy_class"]), "rollout_buffer_class": None}
    with _without_false_warnings():
        model: BaseAlgorithm = kind.load(file, venv, device, changes)
    return model


def fit_to_budget(model: BaseAlgorithm, steps: int) -> None:
    """A run must get to one update, so PPO's first rollout is cut to the steps that are left."""
    left = -(-(steps - model.num_timesteps) // model.n_envs)
    if isinstance(model, OnPolicyAlgorithm) and not model._n_updates and 0 < left < model.n_steps:
        buffer: Any = model.rollout_buffer
        model.n_steps = buffer.buffer_size = left
        if hasattr(buffer, "hidden_state_shape"):
            buffer.hidden_state_shape = (left, *buffer.hidden_state_shape[1:])
    if isinstance(model, OffPolicyAlgorithm) and not model.num_timesteps:
        every, unit = model.train_freq  # type: ignore[misc]
        period = int(every) * model.n_envs if unit.value == "step" else 1  # type: ignore[union-attr]
        if (model.learning_starts // period + 1) * period >= steps or not model.gradient_steps:
            raise BadInput(
                f"in {steps:,} steps the agent would never be updated: raise steps, or lower "
                f"agent.learning_starts ({model.learning_starts:,}) or agent.train_freq ({every}), "
                "and keep agent.gradient_steps above 0"
            )


def has_value_heads(settings: Settings) -> bool:
    name = settings.agent["name"]
    is_ours = not is_stock(settings) or (name == "recurrent_ppo" and not _own_learner(settings))
    return bool(name != "sac" and is_ours)


def _require_value_heads(settings: Settings, venv: VecEnv, arguments: dict[str, Any]) -> None:
    if not (heads := getattr(getattr(venv, "value_heads", None), "heads", None)):
        return
    name, head = next(iter(heads.items()))
    what = "form=advice" if head.is_advice else f"the value head of shaping.{name}"
    other = "form=anneal" if head.is_advice else f"shaping.{name}.gamma=null shaping.{name}.episodic=true"
    if settings.agent["name"] == "sac":
        raise BadInput(f"agent=sac has no value heads, which {what} needs: use agent=ppo, or {other}")
    if not has_value_heads(settings):
        learner = settings.agent["learner"]
        way_out = "set it to tuned" if learner == "stock" else "derive it from the class in agents"
        raise BadInput(f"agent.learner={learner} has no value heads, which {what} needs: {way_out}")
    for key in ("optimize_memory_usage", "replay_buffer_class"):
        if arguments.get(key):
            raise BadInput(f"agent.{key}: {what} needs the plain replay buffer")


def build_agent(settings: Settings, task: Task, venv: VecEnv, device: str) -> BaseAlgorithm:
    arguments, observed = {"policy": "auto"} | checked_agent(settings), venv.observation_space
    agent, own = _AGENTS[name := settings.agent["name"]], venv.unwrapped.action_space
    if not isinstance(own, agent.actions[0]) or (name == "sac" and not own.is_bounded()):  # type: ignore[attr-defined]
        raise BadInput(
            f"agent={name} needs {agent.actions[1]} actions, and {settings.env.id} has {own}: use agent=ppo"
        )
    _require_value_heads(settings, venv, arguments)
    if arguments.get("cuda_graphs") and (task.masked or not device.startswith("cuda")):
        raise BadInput("agent.cuda_graphs needs device=cuda, and a task without action masks")
    if task.grid and str(arguments["policy"]).startswith("Cnn"):
        network: Any = arguments["policy_kwargs"]
        if issubclass(network.setdefault("features_extractor_class", agents.GridCnn), agents.GridCnn):
            shape = task.grid | {"frames": settings.env.frame_stack}
            network["features_extractor_kwargs"] = shape | network.get("features_extractor_kwargs", {})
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
        with _without_false_warnings():
            model: BaseAlgorithm = _agent_class(settings, task)(
                env=venv, gamma=settings.gamma, seed=settings.seed, device=device, **arguments
            )
    except (AssertionError, TypeError, ValueError, MemoryError, RuntimeError) as error:
        raise BadInput(
            f"Stable-Baselines3 refuses these agent settings: {' '.join(str(error).split())[:300]}"
        ) from error
    return model
