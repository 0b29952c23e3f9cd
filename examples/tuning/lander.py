"""Two terms that someone might add to those of ../lunar_lander.py."""

import numpy as np


def hurry(step):
    """Exploitable: a crash is the quickest way to stop paying."""
    return -np.ones(len(step.action))


def astray(step):
    """Useless: the episode ends before the lander is this far to the side."""
    return -1.0 * (np.abs(step.next_obs[:, 0]) > 1.5)
