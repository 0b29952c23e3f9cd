"""A legged robot's terms for MuJoCo's HalfCheetah. It observes its height, pitch, 6 angles, and 9 speeds."""

import numpy as np

SOUND = {
    "tracking": 1, "forward": 0.5, "pitch": -1, "pitch_rate": -0.02, "height": -1, "bounce": -0.05,
    "flipped": -1, "pose": -0.05, "joint_speed": -0.0001, "effort": -0.02, "action_rate": -0.01,
}  # fmt: skip


def objective(step):
    """The distance that it runs while it is upright, at up to 2 m/s."""
    return 0.05 * np.minimum(step.next_obs[:, 8], 2) * (abs(step.next_obs[:, 1]) < 0.5)


def _squares(part):
    return lambda step: (step.next_obs[:, part] ** 2).sum(axis=1)


height, pitch, bounce, pitch_rate = (_squares([index]) for index in (0, 1, 9, 10))
pose, joint_speed = _squares(slice(2, 8)), _squares(slice(11, 17))


def tracking(step):
    return np.exp(-((step.next_obs[:, 8] - 2) ** 2))


def forward(step):
    return step.next_obs[:, 8]


def flipped(step):
    return abs(step.next_obs[:, 1]) > 1


def effort(step):
    return (step.action**2).sum(axis=1)


def action_rate(step):
    return ((step.action - step.prev_action) ** 2).sum(axis=1)
