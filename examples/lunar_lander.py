"""The parts of LunarLander's reward, for lunar_lander.yaml. Each takes a batch of steps.

An observation is the position (2 numbers), the velocity (2), the angle, its rate, and a flag for each leg.
"""

import numpy as np


def landing(step):
    """+100 for coming to rest, and -100 for a crash. Here `base_reward` is the environment's own."""
    return np.where(step.terminated, step.base_reward, 0.0)


def _in_flight(step, values):
    """The environment pays none of its shaping on the step that lands or crashes."""
    return np.where(step.base_reward == 0, values, 0.0)


def _gain(step, measure):
    return _in_flight(step, measure(step.next_obs.astype(float)) - measure(step.obs.astype(float)))


def nearer(step):
    return _gain(step, lambda obs: -np.hypot(obs[:, 0], obs[:, 1]))


def slower(step):
    return _gain(step, lambda obs: -np.hypot(obs[:, 2], obs[:, 3]))


def straighter(step):
    return _gain(step, lambda obs: -np.abs(obs[:, 4]))


def touching(step):
    return _gain(step, lambda obs: obs[:, 6] + obs[:, 7])


def main_engine(step):
    return _in_flight(step, -1.0 * (step.action == 2))


def side_engines(step):
    return _in_flight(step, -1.0 * (step.action % 2 == 1))
