"""The network of a value head. It lies outside the policy, which so stays Stable-Baselines3's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import create_mlp
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from agents.inputs import Obs, as_inputs, as_tensors, each_part
from agents.kernels import Array, F, kernel
from agents.mlp import Mlp
from agents.parameters import FlatParameters
from agents.plain import is_perceptron, is_plain_policy

_MAX_GRAD_NORM = 10.0
_ROWS_AT_ONCE = 4096  # Of a forward pass in torch, which may be over images.


class HeadNetwork(nn.Module):
    """A network like the policy's own critic, with `outputs` values that start at 0, and its optimiser.

    Where the agent trains in NumPy, so does this.
    """

    def __init__(
        self, policy: Any, outputs: int, activation: Callable[[], nn.Module], in_numpy: bool
    ) -> None:
        super().__init__()
        self.observation_space, self._normalize_images = policy.observation_space, policy.normalize_images
        widths = policy.net_arch.get("vf", []) if isinstance(policy.net_arch, dict) else policy.net_arch
        self.features_extractor = policy.make_features_extractor()
        width = self.features_extractor.features_dim
        self.layers = nn.Sequential(*create_mlp(width, outputs, widths, activation))  # type: ignore[arg-type]
        if getattr(policy, "ortho_init", False):
            self.apply(lambda layer: policy.init_weights(layer, gain=2**0.5))
        self.unit = 0.0
        """A value is this times the network's output. It is 0 until there is something to learn."""
        self.change_unit(0.0)
        self.to(policy.device)
        self._device, self._optimizer = policy.device, torch.optim.Adam(self.parameters(), eps=1e-5)
        self._numpy: tuple[FlatParameters, Mlp] | None = None
        if in_numpy and is_plain_policy(self, HeadNetwork) and is_perceptron(list(self.layers)):
            flat = FlatParameters(self.parameters())
            self._numpy = flat, Mlp(list(self.layers), flat)

    @torch.no_grad()
    def change_unit(self, unit: float) -> None:
        """As in PopArt (van Hasselt et al. 2016), the last layer keeps the values as they are."""
        for weight in self.layers[-1].parameters():
            weight.mul_(self.unit and self.unit / unit)
        self.unit = unit

    def inputs(self, obs: Obs) -> Any:
        """A batch of observations, in the form that `values` and `fit` take. Rows can be taken from it."""
        space = self.observation_space
        if self._numpy:
            return as_inputs(obs, space)
        if isinstance(obs, dict):
            return _Rows({key: part.reshape(-1, *space[key].shape) for key, part in obs.items()})
        return _Rows(obs.reshape(-1, *space.shape))

    def forward(self, inputs: "_Rows") -> Tensor:
        obs = as_tensors(inputs.obs, self._device)
        features = self.features_extractor(
            preprocess_obs(obs, self.observation_space, self._normalize_images)
        )
        outputs: Tensor = self.layers(features)
        return outputs

    def values(self, inputs: Any) -> Array:
        """[batch, outputs], in the unit of the reward."""
        if self._numpy:
            self._numpy[0].read()
            outputs = self._numpy[1](inputs)
        else:
            with torch.no_grad():
                parts = [inputs[row : row + _ROWS_AT_ONCE] for row in range(0, len(inputs), _ROWS_AT_ONCE)]
                outputs = torch.cat([self(part) for part in parts]).cpu().numpy()
        return np.asarray(self.unit * outputs.astype(float))

    @contextmanager
    def learning(self, learning_rate: float) -> Iterator[None]:
        """Within it, `fit` may be called."""
        self._optimizer.param_groups[0]["lr"] = learning_rate
        with self._numpy[0].trained_by(self._optimizer) if self._numpy else nullcontext():
            yield

    def fit(self, inputs: Any, columns: Array, targets: Array) -> float:
        """A gradient step on one output of each row. `targets` are in `unit`s. Returns the mean loss."""
        if self._numpy:
            flat, mlp = self._numpy
            outputs = mlp(inputs, keep=True)
            loss = _squared_error_gradient(outputs, columns, targets)
            mlp.backward(outputs)
            flat.step(_MAX_GRAD_NORM)
            return float(loss)
        chosen = self(inputs).gather(1, torch.as_tensor(columns[:, None], device=self._device))[:, 0]
        error = nn.functional.mse_loss(chosen, torch.as_tensor(targets, device=self._device))
        self._optimizer.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRAD_NORM)
        self._optimizer.step()
        return error.item()

    def saved(self) -> dict[str, Any]:
        state = {
            "weights": dict(self.state_dict()),
            "optimizer": self._optimizer.state_dict(),
            "unit": self.unit,
        }
        return dict(tree_map_only(Tensor, lambda tensor: tensor.cpu().numpy().copy(), state))

    def restore(self, saved: dict[str, Any]) -> None:
        state = tree_map_only(np.ndarray, torch.tensor, saved)
        self.unit = state["unit"]
        self.load_state_dict(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])


class _Rows:
    def __init__(self, obs: Obs) -> None:
        self.obs = obs

    def __getitem__(self, rows: Array | slice) -> "_Rows":
        return _Rows(each_part(lambda part: part[rows], self.obs))

    def __len__(self) -> int:
        return len(next(iter(self.obs.values())) if isinstance(self.obs, dict) else self.obs)


@kernel
def _squared_error_gradient(outputs: Array, columns: Array, targets: Array) -> float:
    """Replace `outputs` by the gradient of the mean squared error. Returns that error."""
    n, total = len(outputs), 0.0
    for row in range(n):
        error = outputs[row, columns[row]] - targets[row]
        outputs[row] = 0
        outputs[row, columns[row]] = F(2) * error / F(n)
        total += error * error
    return total / n
