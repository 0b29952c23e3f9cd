"""Terms that someone might write for InvertedPendulum-v5, a pole on a cart.

An observation is the cart's position, the pole's angle, and the speed of each.
"""

import numpy as np


def balanced(step):
    """The objective: 100 if the pole still stands when the time is up."""
    return 100.0 * (step.truncated & ~step.terminated)


def upright(obs):
    return 1 - 5 * np.abs(obs[:, 1])


def effort(step):
    return -np.square(step.action[:, 0])


def hurry(step):
    """Exploitable: dropping the pole is the quickest way to stop paying."""
    return -np.ones(len(step.action))


def derailed(step):
    """Useless: the rail ends before the cart is this far out."""
    return -1.0 * (np.abs(step.next_obs[:, 0]) > 1.5)
