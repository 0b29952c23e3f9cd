"""Terms that someone might write for MountainCar. An observation is the car's position and velocity."""

import numpy as np


def energy(obs):
    """0 at rest in the valley, and 1 at rest on the hilltop."""
    position, velocity = obs.T
    return (np.sin(3 * position) + 1) / 2 + 300 * velocity**2


def speed(step):
    return np.abs(step.next_obs[:, 1])


def forwards(step):
    """Exploitable: pushing towards the flag for ever pays more than arriving."""
    return step.action == 2


def effort(step):
    return -1.0 * (step.action != 1)


def bump(step):
    """Useless: the car seldom hits the left wall, and is none the worse for it."""
    return -1.0 * (step.next_obs[:, 0] <= -1.2)
