"""Each term's return per episode, for logging."""

import numpy as np

from shaping.arrays import as_numpy, like
from shaping.step import Flags, Floats

_EPISODES_KEPT = 1000  # Over all envs, and at least one of each.


class Ledger:
    """Sums rewards along each episode, and averages the finished episodes for logging.

    The rows of a step's rewards are the base reward, all that is added to it, and the terms at scale 0.

    A mean over the episodes that have just ended would favour short ones, and envs whose episodes are short.
    So it is over the last k episodes of every env, and there is none until each env has ended one.
    """

    def __init__(
        self, names: list[str], only_logged: list[str], n_envs: int, gamma: float, objective_scale: float
    ) -> None:
        """Each of `names` is the start of an added row's metrics."""
        self._objective_scale = objective_scale
        self._names, self._only_logged = names, only_logged
        self._gamma = gamma
        self._sums = np.zeros((2, 1 + len(names) + len(only_logged), n_envs))  # Plain, then discounted.
        self._weights = np.ones(n_envs)
        self._lengths = np.zeros(n_envs, dtype=int)
        kept = -(-_EPISODES_KEPT // n_envs)
        self._ended = np.zeros(n_envs, dtype=int)  # How many episodes each env has ended.
        self._past_sums = np.zeros((kept, n_envs, *self._sums.shape[:2]))  # A ring for each env.
        self._past_lengths = np.zeros((kept, n_envs))
        self._clear()

    def _clear(self) -> None:
        self._episodes = 0
        self._potentials: dict[str, tuple[Floats | float, int]] = {}

    def begin(self, starting: Flags) -> None:
        self._sums, self._weights = like(starting, self._sums), like(starting, self._weights)
        self._lengths = like(starting, self._lengths)
        self._sums[:, :, starting] = self._lengths[starting] = 0
        self._weights[starting] = 1.0

    def add(self, rewards: Floats) -> None:
        self._sums[0] += rewards
        self._sums[1] += self._weights * rewards
        self._weights *= self._gamma
        self._lengths += 1

    def add_potential(self, name: str, phi: Floats) -> None:
        total, count = self._potentials.get(name, (0.0, 0))
        self._potentials[name] = total + phi, count + 1

    def episode(self, index: int) -> dict[str, float]:
        return {"r": float(self._sums[0, 0, index]), "l": int(self._lengths[index])}

    def close(self, dones: Flags) -> None:
        """Finished episodes are kept on the host."""
        env_ids = np.flatnonzero(dones)
        slots = self._ended[env_ids] % len(self._past_sums)
        self._past_sums[slots, env_ids] = like(env_ids, self._sums[..., env_ids]).transpose(2, 0, 1)
        self._past_lengths[slots, env_ids] = like(env_ids, self._lengths[env_ids])
        self._ended[env_ids] += 1
        self._episodes += len(env_ids)

    def pop(self) -> dict[str, float]:
        metrics = {
            f"shaping/{name}/potential": float(as_numpy(total).mean()) / count
            for name, (total, count) in self._potentials.items()
        }
        metrics["train/episodes"] = self._episodes
        kept, n_envs = self._past_lengths.shape
        if k := min(-(-self._episodes // n_envs), kept, int(self._ended.min())):
            latest = (self._ended - 1 - np.arange(k)[:, None]) % kept, np.arange(n_envs)
            plain, discounted = self._past_sums[latest].mean(axis=(0, 1)).tolist()
            metrics["train/base_return"] = plain[0]
            metrics["train/shaped_return"] = sum(
                plain[1 : 1 + len(self._names)], self._objective_scale * plain[0]
            )
            metrics["train/length"] = float(self._past_lengths[latest].mean())
            for row, name in enumerate(self._names, start=1):
                metrics[f"{name}/return"] = plain[row]
                metrics[f"{name}/discounted_return"] = discounted[row]
            for row, name in enumerate(self._only_logged, start=1 + len(self._names)):
                metrics[f"shaping/{name}/unscaled_return"] = plain[row]
        self._clear()
        return metrics
