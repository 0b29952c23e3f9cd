"""Simulator state for hopper.yaml, and a potential that reads it."""

import numpy as np


def state(env):
    """Called with the unwrapped environment after each reset and step. The policy never sees this."""
    torso = env.data.body("torso")
    return {"up": torso.xmat[8]}  # 1 while the torso is upright, and 0 when it lies flat.


def upright(obs):
    return np.clip(obs["up"], 0, 1)
