"""The layers that DQN's options add to Stable-Baselines3's Q-network."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn


def with_layer_norm(policy_kwargs: dict[str, Any] | None) -> dict[str, Any]:
    """`policy_kwargs` under which each hidden layer is normalised before its activation.

    A GroupNorm of one group with no weights is a LayerNorm that fits any width. So the network is made of
    torch's own classes alone, and a saved model opens in Stable-Baselines3 without this package.
    """
    policy_kwargs = policy_kwargs or {}
    activation: Callable[[], nn.Module] = policy_kwargs.get("activation_fn", nn.ReLU)
    normalised = partial(nn.Sequential, nn.GroupNorm(1, 1, affine=False), activation())
    return policy_kwargs | {"activation_fn": normalised}


def is_layer_norm(layer: nn.Module) -> bool:
    return type(layer) is nn.GroupNorm and layer.num_groups == 1 and not layer.affine


class Dueling(nn.Module):
    """Q = V + A − mean A (Wang et al. 2016), from [batch, 1 + actions] outputs whose first is V."""

    def forward(self, outputs: Tensor) -> Tensor:
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(dim=1, keepdim=True)


def make_dueling(layers: nn.Sequential) -> None:
    """Give a Q-network one more output, for V. It shares the hidden layers with the advantages."""
    last: Any = layers[-1]
    layers[-1] = nn.Linear(last.in_features, 1 + last.out_features, device=last.weight.device)
    layers.append(Dueling())
