"""Bonuses computed by small networks that learn alongside the agent."""

from functools import partial
from typing import Any, Literal

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from shaping.arrays import like, namespace
from shaping.history import Bonus
from shaping.randomness import private_randomness
from shaping.step import Array, Flags, Floats, Obs, Step, take
from shaping.terms.base import Context, require
from shaping.terms.intrinsic.inputs import Key, flat
from shaping.terms.intrinsic.networks import Inputs, ReturnScaler, mlp
from shaping.terms.intrinsic.tabular import EpisodicCount

_RETURN_GAMMA = 0.99
_WIDEST = 16_384
_SMALLEST_PAPER_IMAGE = 36
# A convolution's channels, kernel, stride and padding.
_OF_ATARI: list[tuple[int, ...]] = [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)]
_HALVING = (32, 3, 2, 1)


class _Neural(Bonus):
    """Every `update_every` transitions, one Adam step on `batch_size` of them.

    The `small` networks have one hidden layer of `width` units, after convolutions on images, and give
    `features` outputs. On images of 36 pixels or more, `paper` takes its authors' networks instead.
    With `normalize`, the bonus is divided by its running size.
    """

    _reads_obs = True  # False where only the next observation matters.
    _is_papers, on_images = False, "small"  # For terms that earlier releases dumped.

    def __init__(
        self,
        scale: float = 1.0,
        key: Key = None,
        learning_rate: float = 1e-3,
        width: int = 64,
        features: int = 32,
        update_every: int = 512,
        batch_size: int = 128,
        normalize: bool = True,
        on_images: Literal["paper", "small"] = "paper",
    ) -> None:
        require(learning_rate >= 0, f"learning_rate must be 0 or more, not {learning_rate}")
        sizes = {"width": width, "features": features, "update_every": update_every, "batch_size": batch_size}
        for name, size in sizes.items():
            require(size >= 1, f"{name} must be at least 1, not {size}")
        for name in ("width", "features"):
            require(sizes[name] <= _WIDEST, f"{name} must be at most {_WIDEST:,}, not {sizes[name]:,}")
        super().__init__(scale)
        self.key = key
        self.learning_rate = learning_rate
        self.width = width
        self.features = features
        self.update_every = update_every
        self.batch_size = batch_size
        self.normalize = normalize
        self.on_images = on_images

    @property
    def takes_tensors(self) -> bool:  # type: ignore[override]
        return type(self) in (RND, ICM)

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.inputs = Inputs(context, self.key)
        is_large = self.inputs.is_image and min(self.inputs.shape[1:]) >= _SMALLEST_PAPER_IMAGE
        self._is_papers = is_large and self.on_images == "paper"
        if self._is_papers and not self._reads_obs:
            self.inputs = Inputs(context, self.key, latest_frame=True)
        with private_randomness(int(context.rng.integers(2**31))):
            self.networks = nn.ModuleDict(self._build()).to(context.device)
        trained = [weight for weight in self.networks.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.Adam(trained, self.learning_rate, fused=True)
        self._scaler = ReturnScaler(context.n_envs, _RETURN_GAMMA)
        self._recent: list[tuple[Array, Array, Array]] = []
        self._losses: dict[str, Tensor] = {}

    def signal(self, step: Step) -> Floats:
        next_rows = self.inputs.sent(step.next_obs, learn=True)
        rows = self.inputs.sent(step.obs) if self._reads_obs else next_rows
        transition = rows, like(rows, flat(self.context.action_space, step.action)), next_rows
        with torch.no_grad():
            bonus = like(step.base_reward, self._bonus(*self._tensors(*transition)).double())
        bonus = bonus * self._gate(step)
        self._recent.append(transition)
        if len(self._recent) * len(bonus) >= self.update_every:
            self._learn()
        scaled: Floats = self._scaler(bonus) if self.normalize else bonus
        return scaled

    def _tensors(self, rows: Array, action: Array, next_rows: Array) -> tuple[Tensor, Tensor, Tensor]:
        after = self.inputs.tensor(next_rows)
        before = self.inputs.tensor(rows) if self._reads_obs else after
        return before, torch.as_tensor(action, device=self.context.device), after

    def _learn(self) -> None:
        latest = self._recent[-1][0]  # Those that a checkpoint held may be of another kind.
        chosen = self.context.rng.permutation(len(self._recent) * self.context.n_envs)[: self.batch_size]

        def batch(parts: tuple[Array, ...]) -> Any:
            return namespace(latest).concat([like(latest, part) for part in parts])[like(latest, chosen)]

        rows, actions, next_rows = zip(*self._recent, strict=True)
        after = batch(next_rows)
        before = batch(rows) if self._reads_obs else after
        self._recent = []
        with torch.enable_grad():
            losses = self._loss(*self._tensors(before, batch(actions), after))
            self._optimizer.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
        self._optimizer.step()
        self._losses = {name: loss.detach() for name, loss in losses.items()}

    def metrics(self) -> dict[str, float]:
        return {name: loss.item() for name, loss in self._losses.items()}

    def _build(self) -> dict[str, nn.Module]:
        raise NotImplementedError

    def _bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        raise NotImplementedError

    def _loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def _gate(self, step: Step) -> Floats | float:
        return 1.0


class _EpisodicGate(_Neural):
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


class RND(_Neural):
    """B = ‖f̂(s′) − f(s′)‖², for a fixed random f and a trained f̂ (Burda et al. 2019)."""

    _reads_obs = False

    def _build(self) -> dict[str, nn.Module]:
        if self._is_papers:
            return {"target": self._of_the_paper(0).requires_grad_(False), "predictor": self._of_the_paper(2)}
        target = self.inputs.encoder(self.width, self.features).requires_grad_(False)
        return {"target": target, "predictor": self.inputs.encoder(self.width, self.features)}

    def _of_the_paper(self, hidden_layers: int) -> nn.Sequential:
        layers, size = self.inputs.convolutions(_OF_ATARI, partial(nn.LeakyReLU, 0.2))
        layers.append(nn.Linear(size, 512))
        for _ in range(hidden_layers):
            layers += [nn.ReLU(), nn.Linear(512, 512)]
        for layer in layers:
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.orthogonal_(layer.weight, 2**0.5)
                nn.init.zeros_(layer.bias)
        return nn.Sequential(*layers)

    def _error(self, obs: Tensor) -> Tensor:
        return _squared_distance(self.networks["predictor"](obs), self.networks["target"](obs))

    def _bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return self._error(next_obs)

    def _loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        return {"prediction_loss": self._error(next_obs).mean()}


class NovelD(_EpisodicGate, RND):
    """B = max(n(s′) − ½ n(s), 0) on the episode's first visit to s′, for n = ‖f̂ − f‖ (Zhang et al. 2021)."""

    _reads_obs = True
    _first_visit = True

    def _bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return (self._error(next_obs).sqrt() - 0.5 * self._error(obs).sqrt()).clamp(min=0)


class _InverseDynamics(_Neural):
    """Learns features φ from which the action between two states can be told."""

    def _build(self) -> dict[str, nn.Module]:
        actions = spaces.flatdim(self.context.action_space)
        if self._is_papers:
            layers = self.inputs.convolutions([_HALVING] * 4, nn.ELU)[0]
            embed, self.features, self.width = nn.Sequential(nn.AdaptiveAvgPool2d(42), *layers), 288, 256
        else:
            embed = self.inputs.encoder(self.width, self.features)
        return {"embed": embed, "inverse": mlp(2 * self.features, self.width, actions)}

    def _inverse_loss(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        guess = self.networks["inverse"](torch.cat([before, after], dim=1))
        if isinstance(self.context.action_space, spaces.Discrete):
            return functional.cross_entropy(guess, action)
        return functional.mse_loss(guess, action)


class ICM(_InverseDynamics):
    """B = ½ ‖f(φ(s), a) − φ(s′)‖², trained on 0.8 inverse + 0.2 forward loss (Pathak et al. 2017)."""

    # ICM's bonus is the forward error, which features that shrink to a constant would make vanish.
    _forward_loss_trains_features = False

    def _build(self) -> dict[str, nn.Module]:
        networks = super()._build()
        inputs = self.features + spaces.flatdim(self.context.action_space)
        return {**networks, "dynamics": mlp(inputs, self.width, self.features)}

    def _forward_error(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        return 0.5 * _squared_distance(self.networks["dynamics"](torch.cat([before, action], dim=1)), after)

    def _bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return self._forward_error(self.networks["embed"](obs), action, self.networks["embed"](next_obs))

    def _loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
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

    def _bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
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

    def _bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        return self._visit(self._inverse, next_obs)

    def _visit(self, inverse: Tensor, obs: Tensor) -> Tensor:
        """The bonus of each state, which is then added to its C."""
        features = self.networks["embed"](obs).double().unsqueeze(2)
        projected = inverse @ features
        bonus: Tensor = features.mT @ projected
        inverse.baddbmm_(projected / (1 + bonus), projected.mT, alpha=-1)  # Sherman–Morrison
        return bonus.flatten()

    def _loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        embed = self.networks["embed"]
        return {"inverse_loss": self._inverse_loss(embed(obs), action, embed(next_obs))}


def _squared_distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().sum(dim=1)
