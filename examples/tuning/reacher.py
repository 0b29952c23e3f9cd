"""Terms that someone might write for Reacher-v5, a two-jointed arm that should touch a target.

An observation ends with the joints' two speeds and the vector from the target to the fingertip.
"""

import numpy as np


def _distance(obs):
    return np.hypot(obs[:, 8], obs[:, 9])


def touching(step):
    """The objective: 1 for each step with the fingertip within 3 cm of the target."""
    return _distance(step.next_obs) < 0.03


def closeness(obs):
    return -_distance(obs)


def near(step):
    return -_distance(step.next_obs)


def approach(step):
    """Exploitable: it pays for each move towards the target, and charges nothing for backing off."""
    return np.maximum(_distance(step.obs) - _distance(step.next_obs), 0)


def effort(step):
    return -np.square(step.action).sum(axis=1)


def overreach(step):
    """Useless: the fingertip cannot be this far from the target."""
    return -1.0 * (_distance(step.next_obs) > 0.5)
