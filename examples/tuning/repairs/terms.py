"""Bonuses that help or harm the learner, on the tasks of study.yaml."""

import numpy as np


def speed(step):
    """For either mountain car."""
    return np.abs(step.next_obs[:, 1])


def forwards(step):
    return step.action == 2


def throttle(step):
    return np.clip(step.action[:, 0], -1, 1)


def hurry(step):
    return -np.ones(len(step.action))
