"""Whether a network and its optimiser do nothing but what the tuned code writes out.

These look at the objects themselves and not at the arguments that built them, since a user may change them.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import torch
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, MlpExtractor
from torch import Tensor, nn
from torch.nn.modules import module as every_module
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from agents.kernels import ELU, RELU, TANH
from agents.q_layers import is_layer_norm

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
ACTIVATIONS: dict[type, int] = {nn.ReLU: RELU, nn.Tanh: TANH, nn.ELU: ELU}
_LAYERS = (*ACTIVATIONS, nn.Linear, nn.GroupNorm, nn.Flatten, nn.Sequential, nn.ModuleDict, MlpExtractor)
_EXTRACTORS = (FlattenExtractor, CombinedExtractor)
_ADAM_OPTIONS = ("weight_decay", "amsgrad", "maximize", "fused", "capturable", "differentiable")


def hooks_of(module: nn.Module) -> list[dict[int, Any]]:
    """Its own hooks, and those that torch runs for every module."""
    return [getattr(module, name) for name in _HOOKS] + [getattr(every_module, f"_global{n}") for n in _HOOKS]


@cache
def _methods_of(kind: type) -> frozenset[str]:
    return frozenset(name for name in dir(kind) if callable(getattr(kind, name, None)))


def is_untouched(thing: object, *kinds: type) -> bool:
    """Whether `thing` is exactly of one of these classes, with no method replaced and no hook."""
    kind: type = type(thing)
    return (
        kind in kinds
        and _methods_of(kind).isdisjoint(vars(thing))
        and not (isinstance(thing, nn.Module) and any(hooks_of(thing)))
    )


def is_plain_policy(policy: Any, *kinds: type) -> bool:
    """Whether all of `policy` is stock layers or of these classes, with untied float32 weights on the CPU."""
    weights = [weight for _, weight in policy.named_parameters(remove_duplicate=False)]
    space = policy.observation_space
    return (
        all(is_untouched(module, *kinds, *_LAYERS, *_EXTRACTORS) for module in policy.modules())
        and all(map(_is_flat, space.spaces.values() if isinstance(space, spaces.Dict) else [space]))
        and all(
            _only_flattens(module, space)
            for name, module in policy.named_modules(remove_duplicate=False)
            if name.endswith("features_extractor")
        )
        and all(map(is_plain_weight, weights))
        and len({weight.data_ptr() for weight in weights}) == len(weights)
    )


def is_plain_weight(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()


def _is_flat(space: Space[Any]) -> bool:
    kinds = spaces.Box | spaces.MultiBinary | spaces.Discrete | spaces.MultiDiscrete
    return isinstance(space, kinds) and not is_image_space(space)


def _only_flattens(extractor: nn.Module, space: Space[Any]) -> bool:
    leaves = [module for module in extractor.modules() if not any(True for _ in module.children())]
    keys = list(space.spaces) if isinstance(space, spaces.Dict) else []
    return (
        all(type(leaf) is nn.Flatten for leaf in leaves)
        and list(getattr(extractor, "extractors", [])) == keys
    )


def activation_of(layer: nn.Module) -> tuple[type, float | None]:
    """Its class, and the epsilon of the LayerNorm before it if there is one."""
    if type(layer) is nn.Sequential and len(layer) == 2 and is_layer_norm(layer[0]):
        return type(layer[1]), cast(float, layer[0].eps)
    return type(layer), None


def is_perceptron(layers: Sequence[nn.Module]) -> bool:
    """Whether linear layers alternate with one of the `ACTIVATIONS`, from first to last."""
    activations = set(map(activation_of, layers[1::2]))
    return (
        len(layers) % 2 == 1
        and all(type(layer) is nn.Linear and layer.bias is not None for layer in layers[::2])
        and len(activations) <= 1
        and all(kind in ACTIVATIONS for kind, _ in activations)
        and all(getattr(module, "alpha", 1) == 1 for layer in layers[1::2] for module in layer.modules())
    )


def is_plain_adam(optimizer: Any, weights: Sequence[Tensor]) -> bool:
    """Whether `optimizer` is Adam with no options, and trains just these weights, all equally often."""
    if type(optimizer) is not torch.optim.Adam or len(optimizer.param_groups) != 1:
        return False
    group, state = optimizer.param_groups[0], optimizer.state
    hooks = optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks
    return (
        not any((*hooks, _global_optimizer_pre_hooks, _global_optimizer_post_hooks))
        and vars(optimizer).keys().isdisjoint(("step", "zero_grad"))
        and not any(map(group.get, _ADAM_OPTIONS))
        and list(map(id, group["params"])) == list(map(id, weights))
        and all(w.requires_grad and not (w._backward_hooks or w._post_accumulate_grad_hooks) for w in weights)
        and len({float(state.get(weight, {}).get("step", 0)) for weight in weights}) == 1
    )
