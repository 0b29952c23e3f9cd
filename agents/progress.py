"""What the rewards so far tell about the objective, in no unit."""

import numpy as np

from agents.kernels import Array, kernel

_EPISODES = 16  # The fewest over which a mean return is taken.
_MEMORY = 0.99  # Of the mean reward, from one step to the next.
_LONGEST_HORIZON = 1000


class Progress:
    """Follows the summed reward. All its attributes are numbers or arrays, and are saved as they are."""

    def __init__(self, num_envs: int) -> None:
        self.share = 0.0
        """Where the latest episodes' mean return lies, from the lowest such mean, 0, to the best return."""
        self.is_informative = False
        """Whether any two policies could have differed in it yet."""
        self._lowest_mean, self._best = np.inf, -np.inf
        self._least_reward, self._most_reward, self._mean_reward = np.inf, -np.inf, np.nan
        self.start_episodes(num_envs)

    def start_episodes(self, num_envs: int) -> None:
        self._running, self._ended = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        # Short episodes are the first to end, so each env counts equally: [first or latest, episodes, envs].
        self._returns = np.zeros((2, -(-_EPISODES // num_envs), num_envs))

    def add(self, rewards: Array, terminated: Array, truncated: Array, real: Array) -> None:
        """Each is [steps, envs]."""
        going_on = rewards[real & ~terminated]
        if going_on.size:
            self._least_reward = min(self._least_reward, float(going_on.min()))
            self._most_reward = max(self._most_reward, float(going_on.max()))
            kept, mean = _MEMORY ** len(rewards), float(going_on.mean())
            self._mean_reward = (
                mean if np.isnan(self._mean_reward) else mean + kept * (self._mean_reward - mean)
            )
        self.is_informative |= self._least_reward < self._most_reward or bool(
            terminated.any() and (self._most_reward or rewards[terminated].any())
        )
        best = _add_returns(rewards * real, terminated | truncated, self._running, self._ended, self._returns)
        self._best = max(self._best, best)
        if best > -np.inf and self._ended.min() >= self._returns.shape[1]:
            first, latest = self._returns.mean(axis=(1, 2)).tolist()
            self._lowest_mean = lowest = min(self._lowest_mean, first, latest)
            span = self._best - lowest
            self.share = (latest - lowest) / span if span > 1e-6 * abs(lowest) else 0.0

    def is_silent_failure(self, rewards: Array, gamma: float) -> Array:
        """Whether a termination with this reward is no better than going on, and yet has no penalty."""
        going_on = self._mean_reward / max(1 - gamma, 1 / _LONGEST_HORIZON)
        failed: Array = (rewards <= going_on) & (rewards >= min(self._least_reward, 0.0))
        return failed


@kernel
def _add_returns(rewards: Array, ends: Array, running: Array, ended: Array, returns: Array) -> float:
    """Returns the best return of the episodes that ended."""
    best, kept = -np.inf, returns.shape[1]
    for step in range(len(rewards)):
        for env in range(len(running)):
            running[env] += rewards[step, env]
            if ends[step, env]:
                returns[0 if ended[env] < kept else 1 :, ended[env] % kept, env] = running[env]
                best = max(best, running[env])
                ended[env] += 1
                running[env] = 0.0
    return best
