"""The base class of bonuses computed by networks that learn alongside the agent."""

import copy
from typing import Any, Literal, Self

import torch
from gymnasium import spaces
from torch import Tensor, nn

from shaping.arrays import like, namespace
from shaping.history import Bonus
from shaping.randomness import private_randomness
from shaping.step import Array, Floats, Step
from shaping.terms.base import Context, ShapingError, require
from shaping.terms.intrinsic.inputs import Key, flat
from shaping.terms.intrinsic.networks import Inputs, ReturnScaler

_RETURN_GAMMA = 0.99
_WIDEST = 16_384


class NeuralBonus(Bonus):
    """A subclass defines `build`, `bonus` and `loss`. This class feeds, trains and saves its networks.

    Every `update_every` transitions it takes one Adam step on `batch_size` of them. With `normalize`, the
    bonus is divided by its running size. `self.inputs.encoder` makes a network for the observations.
    The shipped terms' `small` networks have one hidden layer of `width` units, and give `features` outputs.
    On grids, and on images of 36 pixels or more, `paper` takes their authors' networks instead.
    """

    reads_obs = True
    """Set it to False where only the next observation matters: `obs` is then `next_obs`, which saves time."""
    saves_attributes = True
    _learns = True
    on_images = "small"  # For terms that earlier releases dumped.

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

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.action_size = spaces.flatdim(context.action_space)
        self.inputs = Inputs(context, self.key, self.on_images == "paper", latest_frame=not self.reads_obs)
        with private_randomness(int(context.rng.integers(2**31))):
            self.networks = nn.ModuleDict(self.build()).to(context.device)
        trained = [weight for weight in self.networks.parameters() if weight.requires_grad]
        require(bool(trained), f"{type(self).__name__}.build() must return a dict with a network to train")
        self._optimizer = torch.optim.Adam(trained, self.learning_rate, fused=True)
        self._scaler = ReturnScaler(context.n_envs, _RETURN_GAMMA)
        self._recent: list[tuple[Array, Array, Array]] = []
        self._losses: dict[str, Tensor] = {}

    def signal(self, step: Step) -> Floats:
        next_rows = self.inputs.sent(step.next_obs, learn=True)
        rows = self.inputs.sent(step.obs) if self.reads_obs else next_rows
        transition = rows, like(rows, flat(self.context.action_space, step.action)), next_rows
        with torch.no_grad():
            raw = self.bonus(*self._tensors(*transition))
        if raw.shape != step.base_reward.shape:
            raise ShapingError(
                f"{type(self).__name__}.bonus() must give one number for each of {len(step.action)} envs, "
                f"and gave the shape {tuple(raw.shape)}"
            )
        bonus = like(step.base_reward, raw.double()) * self._gate(step)
        if self._learns:
            self._recent.append(transition)
        if len(self._recent) * len(bonus) >= self.update_every:
            self._learn()
        scaled: Floats = self._scaler(bonus) if self.normalize else bonus
        return scaled

    def _tensors(self, rows: Array, action: Array, next_rows: Array) -> tuple[Tensor, Tensor, Tensor]:
        after = self.inputs.tensor(next_rows)
        before = self.inputs.tensor(rows) if self.reads_obs else after
        return before, torch.as_tensor(action, device=self.context.device), after

    def _learn(self) -> None:
        latest = self._recent[-1][0]  # Those that a checkpoint held may be of another kind.
        chosen = self.context.rng.permutation(len(self._recent) * self.context.n_envs)[: self.batch_size]

        def batch(parts: tuple[Array, ...]) -> Any:
            return namespace(latest).concat([like(latest, part) for part in parts])[like(latest, chosen)]

        rows, actions, next_rows = zip(*self._recent, strict=True)
        after = batch(next_rows)
        before = batch(rows) if self.reads_obs else after
        self._recent = []
        with torch.enable_grad():
            losses = self.loss(*self._tensors(before, batch(actions), after))
            is_scalar = isinstance(losses, dict) and [
                getattr(x, "shape", None) == () for x in losses.values()
            ]
            require(
                bool(is_scalar and all(is_scalar)),
                f"{type(self).__name__}.loss() must give a dict of scalar tensors",
            )
            self._optimizer.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
        self._optimizer.step()
        self._losses = {name: loss.detach() for name, loss in losses.items()}

    def frozen(self) -> Self:
        """A copy whose networks learn no more."""
        clone = copy.deepcopy(self)
        clone._learns, clone._recent = False, []
        return clone

    def metrics(self) -> dict[str, Any]:
        return {name: loss.item() for name, loss in self._losses.items()}

    def build(self) -> dict[str, nn.Module]:
        """The networks, which become `self.networks`. Those with `requires_grad_(False)` stay fixed."""
        raise NotImplementedError

    def bonus(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> Tensor:
        """[num_envs], from standardised observations and actions [num_envs, action_size], one-hot or real."""
        raise NotImplementedError

    def loss(self, obs: Tensor, action: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        """Scalars for a batch. Their sum is minimised, and each is logged under its name."""
        raise NotImplementedError

    def _gate(self, step: Step) -> Floats | float:
        return 1.0
