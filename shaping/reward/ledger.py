"""Each term's return per episode, for logging."""

import numpy as np

from shaping.arrays import as_numpy, is_tensor, like, namespace, where_rows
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
        # A ring for each env, of its episodes' sums and then their length.
        self._past = np.zeros((kept, n_envs, self._sums[..., 0].size + 1))
        self._popped = 0  # How many episodes had ended at the last `pop`.
        self._potentials: dict[str, tuple[Floats | float, int]] = {}

    def begin(self, starting: Flags) -> None:
        where = namespace(starting).where
        self._sums = where(starting, 0.0, like(starting, self._sums))
        self._lengths = where(starting, 0, like(starting, self._lengths))
        self._weights = where(starting, 1.0, like(starting, self._weights))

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
        """Tensors are not read: every env writes its slot, and one that goes on writes what was there."""
        dones = like(self._sums, dones)
        self._ended, self._past = like(dones, self._ended), like(dones, self._past)
        xp = namespace(dones)
        env_ids = xp.arange(len(dones), device=dones.device) if is_tensor(dones) else np.flatnonzero(dones)
        slots = self._ended[env_ids] % len(self._past), env_ids
        sums = self._sums.reshape(-1, len(dones))
        episodes = xp.concat([sums[:, env_ids], xp.astype(self._lengths[None, env_ids], sums.dtype)]).T
        self._past[slots] = where_rows(dones, episodes, self._past[slots]) if is_tensor(dones) else episodes
        self._ended += dones

    def pop(self) -> dict[str, float]:
        metrics = {
            f"shaping/{name}/potential": float(as_numpy(total).mean()) / count
            for name, (total, count) in self._potentials.items()
        }
        ended, (kept, n_envs) = as_numpy(self._ended), self._past.shape[:2]
        metrics["train/episodes"] = episodes = int(ended.sum()) - self._popped
        if k := min(-(-episodes // n_envs), kept, int(ended.min())):
            latest = (ended - 1 - np.arange(k)[:, None]) % kept, np.arange(n_envs)
            means = like(ended, self._past)[latest].mean(axis=(0, 1))
            plain, discounted = means[:-1].reshape(2, -1).tolist()
            metrics["train/base_return"] = plain[0]
            metrics["train/shaped_return"] = sum(
                plain[1 : 1 + len(self._names)], self._objective_scale * plain[0]
            )
            metrics["train/length"] = float(means[-1])
            for row, name in enumerate(self._names, start=1):
                metrics[f"{name}/return"] = plain[row]
                metrics[f"{name}/discounted_return"] = discounted[row]
            for row, name in enumerate(self._only_logged, start=1 + len(self._names)):
                metrics[f"shaping/{name}/unscaled_return"] = plain[row]
        self._popped, self._potentials = self._popped + episodes, {}
        return metrics
