"""Choose the device that a run trains on."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first

from agents.ppo import WORK_FOR_A_GPU
from experiments.envs.contract import parts_of
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings.schema import Settings
from experiments.training.agent import checked_agent, is_stock, stock_class

# The networks that an update trains, by their keys in `net_arch`, and Stable-Baselines3's hidden layers.
_NETWORKS = {
    "ppo": (("pi", "vf"), [64, 64]),
    "recurrent_ppo": (("pi", "vf"), [64, 64]),
    "dqn": (("qf",), [64, 64]),
    "sac": (("pi", "qf", "qf"), [256, 256]),
}
_LSTM_WIDTH, _LSTM_GATES = 256, 4
_SHARE_OF_BITS_SET = 0.1


def choose_device(settings: Settings, observed: Space[Any], simulator: str = "cpu") -> str:
    """With `auto`: the GPU that holds the `simulator`'s tensors, or one for a large update, or the CPU."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise BadInput("device=cuda, but torch finds no GPU here; choose cpu or auto")
    if settings.device != "auto":
        return settings.device
    if not torch.cuda.is_available():
        return "cpu"
    if simulator.startswith("cuda"):
        return simulator
    has_images = any(map(is_image_space, parts_of(observed)))
    return "cuda" if has_images or _work_of_an_update(settings, observed) >= WORK_FOR_A_GPU else "cpu"


def _work_of_an_update(settings: Settings, observed: Space[Any]) -> float:
    """The multiplications of one minibatch's forward pass through the hidden layers."""
    name, arguments = settings.agent["name"], checked_agent(settings)
    usual_batch = inspect.signature(stock_class(name)).parameters["batch_size"].default
    networks, usual_layers = _NETWORKS[name]
    layers = arguments["policy_kwargs"].get("net_arch")
    inputs, weights = sum(map(_inputs_read, parts_of(observed))) * settings.env.frame_stack, 0.0
    if name == "recurrent_ppo":
        width = arguments["policy_kwargs"].get("lstm_hidden_size", _LSTM_WIDTH)
        weights += len(networks) * _LSTM_GATES * width * (inputs + width)
        inputs = width
    for network in networks:
        widths = layers.get(network, []) if isinstance(layers, dict) else layers
        weights += sum(a * b for a, b in pairwise([inputs, *(usual_layers if widths is None else widths)]))
    return float(weights * arguments.get("batch_size", usual_batch))


def _inputs_read(space: Space[Any]) -> float:
    """On the CPU, the first layer skips the zeros of one-hot and binary inputs."""
    if isinstance(space, spaces.MultiBinary):
        return _SHARE_OF_BITS_SET * spaces.flatdim(space)
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.size
    return 1 if isinstance(space, spaces.Discrete) else spaces.flatdim(space)


def can_train_on_tensors(settings: Settings, task: Task) -> bool:
    """Whether each step stays in the simulator's tensors, up to the learner. On a CPU, NumPy is faster."""
    env = settings.env
    if not task.has_tensors or task.resets_late or env.shows_the_past or env.normalize_reward:
        return False
    spaces_fit = all(map(_is_real, parts_of(task.seen))) and (
        _is_real(task.action_space) or isinstance(task.action_space, spaces.Discrete)
    )
    device = torch.device(choose_device(settings, task.seen, task.device))
    is_there = task.device in (str(device), f"{device}:0") and (
        device.type != "cpu" or env.arrays == "native"
    )
    return _takes_tensors(settings, task) and spaces_fit and is_there


def sends_images_once(settings: Settings, task: Task, seen: Space[Any], device: str) -> bool:
    """Stable-Baselines3 transposes images that have their channels last, which it can do only in NumPy."""
    images = [part for part in parts_of(seen) if is_image_space(part)]
    fit = bool(images) and all(map(is_image_space_channels_first, images))  # type: ignore[arg-type]
    is_boxed = all(isinstance(part, spaces.Box) for part in parts_of(seen))
    return device != "cpu" and fit and is_boxed and _takes_tensors(settings, task)


def _takes_tensors(settings: Settings, task: Task) -> bool:
    agent = settings.agent
    is_plain = not (task.masked or agent.get("use_sde") or agent.get("rollout_buffer_class"))
    return agent["name"] == "ppo" and not is_stock(settings) and is_plain


def _is_real(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"


@contextmanager
def naming_n_envs(settings: Settings, failure: type[Exception]) -> Iterator[None]:
    """Torch, Warp and JAX each have their own error for a device that is full."""
    try:
        yield
    except Exception as error:
        text = f"{error} {error.__cause__}"
        if not re.search("out of memory|failed to allocate", text, re.IGNORECASE):
            raise
        raise failure(
            f"The device ran out of memory with n_envs={settings.n_envs}: lower n_envs, or agent.batch_size. "
            f"({str(error).splitlines()[0]:.200})"
        ) from error
