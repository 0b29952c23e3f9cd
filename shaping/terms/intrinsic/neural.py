"""The published neural bonuses: RND, NovelD, ICM, RIDE and E3B."""

from functools import partial

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from shaping.step import Flags, Floats, Obs, Step, take
from shaping.terms.base import Context
from shaping.terms.intrinsic.networks import OF_MINIGRID, mlp
from shaping.terms.intrinsic.neural_bonus import NeuralBonus
from shaping.terms.intrinsic.tabular import EpisodicCount

# A convolution's channels, kernel, stride and padding.
_OF_ATARI: list[tuple[int, ...]] = [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)]
_HALVING = (32, 3, 2, 1)


class _EpisodicGate(NeuralBonus):
    """Multiplies the bonus by an episodic count's."""

    _first_visit: bool

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._count = EpisodicCount(key=self.key, first_visit=self._first_visit)
        self._count.setup(context)

    def reset(self, obs: Obs, starting: Flags) -> None:
        self._count.reset(obs, starting)

    def _gate(self, step: Step) -> Floats:
        return self._count(step)


class RND(NeuralBonus):
    """B = ‖f̂(s′) − f(s′)‖², for a fixed random f and a trained f̂ (Burda et al. 2019)."""

    reads_obs = False

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return type(self) is RND

    def build(self) -> dict[str, nn.Module]:
        if self.inputs.is_grid or self.inputs.is_large:
            return {"target": self._of_the_paper(0).requires_grad_(False), "predictor": self._of_the_paper(2)}
        target = self.inputs.encoder(self.width, self.features).requires_grad_(False)
        return {"target": target, "predictor": self.inputs.encoder(self.width, self.features)}

    def _of_the_paper(self, hidden_layers: int) -> nn.Sequential:
        if self.inputs.is_grid:
            return _orthogonal(self.inputs.convolutions(OF_MINIGRID, nn.ELU)[0])
        layers, size = self.inputs.convolutions(_OF_ATARI, partial(nn.LeakyReLU, 0.2))
        layers.append(nn.Linear(size, 512))
        for _ in range(hidden_layers):
            layers += [nn.ReLU(), nn.Linear(512, 512)]
        return _orthogonal(layers)

    def _error(self, obs: Tensor) -> Tensor:
        return _squared_distance(self.networks["predictor"](obs), self.networks["target"](obs))

    def bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return self._error(next_obs)

    def loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        return {"prediction_loss": self._error(next_obs).mean()}


class NovelD(_EpisodicGate, RND):
    """B = max(n(s′) − ½ n(s), 0) on the episode's first visit to s′, for n = ‖f̂ − f‖ (Zhang et al. 2021)."""

    reads_obs = True
    _first_visit = True

    def bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return (self._error(next_obs).sqrt() - 0.5 * self._error(obs).sqrt()).clamp(min=0)


class _InverseDynamics(NeuralBonus):
    """Learns features φ from which the action between two states can be told."""

    def build(self) -> dict[str, nn.Module]:
        if self.inputs.is_grid:
            layers, self.features = self.inputs.convolutions(OF_MINIGRID, nn.ELU)
            embed, self.width = _orthogonal(layers), 256
        elif self.inputs.is_large:
            layers = self.inputs.convolutions([_HALVING] * 4, nn.ELU)[0]
            embed, self.features, self.width = nn.Sequential(nn.AdaptiveAvgPool2d(42), *layers), 288, 256
        else:
            embed = self.inputs.encoder(self.width, self.features)
        return {"embed": embed, "inverse": mlp(2 * self.features, self.width, self.action_size)}

    def _inverse_loss(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        guess = self.networks["inverse"](torch.cat([before, after], dim=1))
        if isinstance(self.context.action_space, spaces.Discrete):
            return functional.cross_entropy(guess, action)
        return functional.mse_loss(guess, action)


class ICM(_InverseDynamics):
    """B = ½ ‖f(φ(s), a) − φ(s′)‖², trained on 0.8 inverse + 0.2 forward loss (Pathak et al. 2017)."""

    # ICM's bonus is the forward error, which features that shrink to a constant would make vanish.
    _forward_loss_trains_features = False

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return type(self) is ICM

    def build(self) -> dict[str, nn.Module]:
        networks = super().build()
        inputs = self.features + self.action_size
        return {**networks, "dynamics": mlp(inputs, self.width, self.features)}

    def _forward_error(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        return 0.5 * _squared_distance(self.networks["dynamics"](torch.cat([before, action], dim=1)), after)

    def bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return self._forward_error(self.networks["embed"](obs), action, self.networks["embed"](next_obs))

    def loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        before, after = self.networks["embed"](obs), self.networks["embed"](next_obs)
        inverse_loss = 0.8 * self._inverse_loss(before, action, after)
        if not self._forward_loss_trains_features:
            before, after = before.detach(), after.detach()
        return {
            "inverse_loss": inverse_loss,
            "forward_loss": 0.2 * self._forward_error(before, action, after).mean(),
        }


class RIDE(_EpisodicGate, ICM):
    """B = ‖φ(s′) − φ(s)‖ / √N(s′), with ICM's φ and an episodic N (Raileanu and Rocktäschel 2020)."""

    _first_visit = False
    _forward_loss_trains_features = True

    def bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return _squared_distance(self.networks["embed"](obs), self.networks["embed"](next_obs)).sqrt()


class E3B(_InverseDynamics):
    """B = φ(s′)ᵀ C⁻¹ φ(s′), for C = 0.1 I + Σ φ φᵀ over the episode so far (Henaff et al. 2022).

    The sum begins with the first state, which gets no bonus.
    """

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._empty = torch.eye(self.features, dtype=torch.float64, device=context.device) / 0.1
        self._inverse = self._empty.repeat(context.n_envs, 1, 1)

    def reset(self, obs: Obs, starting: Flags) -> None:
        rows = torch.as_tensor(starting, device=self.context.device)
        inverse = self._empty.repeat(int(starting.sum()), 1, 1)
        with torch.no_grad():
            self._visit(inverse, self.inputs.tensor(self.inputs.sent(take(obs, starting), learn=True)))
        self._inverse[rows] = inverse

    def bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return self._visit(self._inverse, next_obs)

    def _visit(self, inverse: Tensor, obs: Tensor) -> Tensor:
        """The bonus of each state, which is then added to its C."""
        features = self.networks["embed"](obs).double().unsqueeze(2)
        projected = inverse @ features
        bonus: Tensor = features.mT @ projected
        inverse.baddbmm_(projected / (1 + bonus), projected.mT, alpha=-1)  # Sherman–Morrison
        return bonus.flatten()

    def loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        embed = self.networks["embed"]
        return {"inverse_loss": self._inverse_loss(embed(obs), action, embed(next_obs))}


def _orthogonal(layers: list[nn.Module]) -> nn.Sequential:
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.orthogonal_(layer.weight, 2**0.5)
            nn.init.zeros_(layer.bias)
    return nn.Sequential(*layers)


def _squared_distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().sum(dim=1)
