"""Hints and sparse objectives for cases.py. Each is a function of a batch of steps."""

import numpy as np


def noise(step):
    return np.random.standard_normal(len(step.action))


def constant(step):
    return np.ones(len(step.action))


def mix(step, **scales):
    """A weighted sum of keys of `info`."""
    return sum(scale * step.info[key] for key, scale in scales.items())


def closing_only(step):
    """For a robot: approaching is rewarded, and leaving is free."""
    return np.maximum(step.info["closing"], 0)


def drone_still(step):
    return (np.hypot(*step.next_obs[:, :2].T) < 0.05) & (np.hypot(*step.next_obs[:, 2:4].T) < 0.03)


# MiniGrid.


def farther(step):
    return step.next_obs["distance"] > step.obs["distance"]


def nearness(step):
    return 1 / (1 + step.next_obs["distance"])


def gained(step):
    return np.clip(step.obs["distance"].astype(float) - step.next_obs["distance"], -1, 1)


def pickups(step):
    """Each time that a key is picked up or a door is opened, and so again after that is undone."""
    return step.next_obs["subgoals"] > step.obs["subgoals"]


# Classic control.


def car_speed(step):
    return np.abs(step.next_obs[:, 1])


def car_displacement(step):
    return np.abs(step.next_obs[:, 0] + 0.52)


def pendulum_upright(step):
    return step.next_obs[:, 0] > 0.95


def pendulum_height(step):
    return step.next_obs[:, 0]


def cart_far(step):
    return step.next_obs[:, 0] > 1.5


def cart_speed(step):
    return step.next_obs[:, 1] * (step.next_obs[:, 0] < 1.8)


def _tip_height(obs):
    cos_a, sin_a, cos_b, sin_b = obs[:, :4].T
    return 2 - cos_a - (cos_a * cos_b - sin_a * sin_b)


def acrobot_height(step):
    return _tip_height(step.next_obs)


def acrobot_energy_gain(step):
    def energy(obs):
        return _tip_height(obs) + 0.1 * obs[:, 4] ** 2

    return energy(step.next_obs) - energy(step.obs)


# Box2D. The rest of the lander's terms are in ../lunar_lander.py.


def on_its_legs(step):
    return step.next_obs[:, 6] + step.next_obs[:, 7]


# MuJoCo.


def tip_on_target(step):
    return step.info["reward_dist"] > -0.02


def tip_approach(step):
    """Approaching is rewarded, and leaving is free."""
    before, after = (np.hypot(*obs[:, 8:10].T) for obs in (step.obs, step.next_obs))
    return np.maximum(before - after, 0)


def galloping(step):
    return step.info["x_velocity"] > 2.5


def hopping(step):
    return step.info["x_velocity"] > 1.2


def bouncing(step):
    return np.abs(step.next_obs[:, 9])
