"""Cheap batched robots, rewarded as real ones are. Each reports its objective and its terms in `info`.

A robot's `SOUND` weights were set, by training on them, before any tuner saw the robot.
"""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

DT = 0.05


def size(vectors):
    return np.sqrt((vectors**2).sum(axis=0))


def near(distance, width):
    return np.exp(-((distance / width) ** 2))


class Robot(VectorEnv):
    """`state` has a row for each variable, and a column for each copy."""

    LENGTH, ACTIONS = 80, 2

    def __init__(self, num_envs):
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode.DISABLED}
        self.max_episode_steps = self.LENGTH
        self.single_observation_space = gym.spaces.Box(-np.inf, np.inf, self.reset(seed=0)[0].shape[1:])
        self.single_action_space = gym.spaces.Box(-1, 1, (self.ACTIONS,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        low, high = np.array(self.STARTS, float).T[:, :, None]
        fresh = self.np_random.uniform(low, high, (len(low), self.num_envs))
        mask = options["reset_mask"] if options else np.ones(self.num_envs, bool)
        self.state = np.where(mask, fresh, getattr(self, "state", 0))
        self.before = np.where(mask, np.zeros((self.ACTIONS, 1)), getattr(self, "before", 0))
        self.clock = np.where(mask, 0, getattr(self, "clock", 0))
        return np.float32(self.seen()).T, {}

    def seen(self):
        return self.state

    def step(self, actions):
        push = np.clip(actions, -1, 1).T.astype(float)
        info, ended = self.move(push)
        info |= {"effort": (push**2).sum(axis=0), "action_rate": ((push - self.before) ** 2).sum(axis=0)}
        self.before, self.clock = push, self.clock + 1
        info = {name: np.asarray(value, float) for name, value in info.items()}
        return np.float32(self.seen()).T, info["objective"], ended, ~ended & (self.clock >= self.LENGTH), info


# The robots on which the tuner was developed.


class Drone(Robot):
    """Two rotors must bring it to the origin. The objective counts the steps that it hovers there."""

    STARTS = ((-1.5, 1.5), (-1, 1), (0, 0), (0, 0), (-0.2, 0.2), (0, 0))
    SOUND = {  # noqa: RUF012
        "near": 1, "very_near": 1, "closing": 0.5, "alive": 0.3, "crash": -10, "tilt": -0.3, "spin": -0.02,
        "speed": -0.05, "climb": -0.03, "imbalance": -0.02, "effort": -0.02, "action_rate": -0.02,
    }  # fmt: skip

    def move(self, push):
        place, speed, (tilt, spin) = self.state[:2], self.state[2:4], self.state[4:]
        before = size(place)
        spin += DT * (8 * (push[1] - push[0]) - 3 * spin)
        tilt += DT * spin
        lift = 9.8 + 3 * push.sum(axis=0)
        speed += DT * (np.array([-lift * np.sin(tilt), lift * np.cos(tilt) - 9.8]) - speed)
        place += DT * speed
        away, crash = size(place), (size(place) > 3) | (abs(tilt) > 1.2)
        return {
            "objective": away < 0.2, "near": near(away, 1), "very_near": near(away, 0.25),
            "closing": (before - away) / DT, "alive": ~crash, "crash": crash, "tilt": tilt**2,
            "spin": spin**2, "speed": size(speed) ** 2, "climb": speed[1] ** 2,
            "imbalance": (push[1] - push[0]) ** 2,
        }, crash  # fmt: skip


class Courier(Robot):
    """A hand must reach a parcel, close on it, and set it down at the origin. That pays 1, and ends."""

    ACTIONS = 3
    STARTS = ((-1, 1), (-0.3, 0.3), (0, 0), (0, 0), (-1, 1), (0.8, 1.2), (0, 0))
    SOUND = {  # noqa: RUF012
        "reaching": 1, "carrying": 2, "picked": 2, "dropped": -2, "delivered": 20, "holding": 0.02,
        "near_parcel": 0.02, "time": -0.05, "speed": -0.01, "outside": -0.5, "squeeze": -0.01,
        "effort": -0.005, "action_rate": -0.005, "parcel_home": 0.02,
    }  # fmt: skip

    def seen(self):
        return np.vstack([self.state, self.state[4:6] - self.state[:2]])

    def move(self, push):
        hand, speed, parcel, held = self.state[:2], self.state[2:4], self.state[4:6], self.state[6]
        gap, way, was_held = size(parcel - hand), size(parcel), held > 0
        speed += DT * (10 * push[:2] - 5 * speed)
        hand += DT * speed
        parcel += DT * speed * was_held
        held[:] = np.where(was_held, push[2] > -0.8, (size(parcel - hand) < 0.2) & (push[2] > 0))
        done = size(parcel) < 0.2
        return {
            "objective": done, "reaching": 5 * (gap - size(parcel - hand)),
            "carrying": 5 * (way - size(parcel)), "picked": (held > 0) & ~was_held,
            "dropped": (held == 0) & was_held, "delivered": done, "holding": held > 0,
            "near_parcel": near(gap, 0.4), "time": 1 + 0 * gap, "speed": size(speed) ** 2,
            "outside": size(hand) > 2, "squeeze": np.maximum(push[2], 0), "parcel_home": near(way, 0.6),
        }, done  # fmt: skip


class Scooter(Robot):
    """It must hold a commanded speed on two wheels. The objective counts the steps that it does."""

    ACTIONS = 1
    STARTS = ((-0.1, 0.1), (0, 0), (0, 0), (0.7, 1.5))
    SOUND = {  # noqa: RUF012
        "tracking": 1, "forward": 0.1, "alive": 0.2, "fell": -5, "lean": -0.5, "lean_rate": -0.02,
        "power": -0.02, "effort": -0.05, "action_rate": -0.03,
    }  # fmt: skip

    def move(self, push):
        lean, rate, speed, wanted = self.state
        rate += DT * (6 * np.sin(lean) - 8 * push[0] - rate)
        lean += DT * rate
        speed += DT * (9 * np.sin(lean) + push[0] - 0.8 * speed)
        fell, error = abs(lean) > 0.6, abs(speed - wanted)
        return {
            "objective": error < 0.15, "tracking": near(error, 0.5), "forward": speed, "alive": ~fell,
            "fell": fell, "lean": lean**2, "lean_rate": rate**2, "power": abs(push[0] * speed),
        }, fell  # fmt: skip


# The robots on which it is measured.


class Car(Robot):
    """It must stop in the bay at the origin, facing along it. That pays 1, and ends."""

    STARTS = ((-3, -2), (-1, 1), (-0.5, 0.5), (0, 0))
    SOUND = {  # noqa: RUF012
        "closing": 2, "parked": 20, "aligned": 0.01, "heading": -0.05, "offset": -0.1, "time": -0.02,
        "hit": -10, "rushing": -0.3, "effort": -0.01, "action_rate": -0.01,
    }  # fmt: skip

    def move(self, push):
        place, (heading, speed) = self.state[:2], self.state[2:]
        before = size(place)
        speed += DT * (5 * push[0] - 2 * speed)
        heading += DT * speed * 2 * push[1]
        place += DT * speed * np.array([np.cos(heading), np.sin(heading)])
        away = size(place)
        parked, hit = (away < 0.25) & (abs(heading) < 0.4) & (abs(speed) < 0.6), (place[0] > 0.7) | (away > 4)
        return {
            "objective": parked, "closing": 3 * (before - away), "parked": parked, "aligned": np.cos(heading),
            "heading": heading**2, "offset": abs(place[1]), "time": 1 + 0 * away, "hit": hit,
            "rushing": near(away, 0.5) * speed**2,
        }, parked | hit  # fmt: skip


class Swing(Robot):
    """A cart must swing its pole up. The objective counts the steps that the pole is upright."""

    LENGTH, ACTIONS = 60, 1
    STARTS = ((-0.2, 0.2), (0, 0), (0, 6.28), (0, 0))
    SOUND = {  # noqa: RUF012
        "height": 1, "upright": 2, "off_rail": -3, "off_centre": -0.02, "cart_speed": -0.003,
        "spin": -0.005, "effort": -0.01, "action_rate": -0.01,
    }  # fmt: skip

    def seen(self):
        return np.vstack([self.state[[0, 1, 3]], np.cos(self.state[2]), np.sin(self.state[2])])

    def move(self, push):
        place, speed, angle, spin = self.state
        force = 20 * push[0] - 1.5 * speed
        spin += DT * (6 * np.sin(angle) - force * np.cos(angle) - 1.5 * spin)
        speed += DT * force
        place += DT * speed
        angle += DT * spin
        off = abs(place) > 4
        return {
            "objective": np.cos(angle) > 0.9, "height": (1 + np.cos(angle)) / 2,
            "upright": near(1 - np.cos(angle), 0.15), "off_rail": off, "off_centre": place**2,
            "cart_speed": speed**2, "spin": spin**2,
        }, off  # fmt: skip


class Crane(Robot):
    """A hanging load must come to the origin. The objective counts the steps that it is there."""

    LENGTH = 60
    STARTS = ((-1.5, -0.7), (0, 0), (0, 0), (0, 0), (0.9, 1.5))
    SOUND = {  # noqa: RUF012
        "near": 0.5, "very_near": 1, "distance": -0.3, "closing": 0.3, "sway": -1, "sway_rate": -0.05,
        "trolley_speed": -0.02, "hoisting": -0.02, "end_stop": -0.5, "rope_stop": -0.2, "effort": -0.02,
        "action_rate": -0.02,
    }  # fmt: skip

    def away(self):
        place, _, sway, _, rope = self.state
        return size(np.array([place + rope * np.sin(sway), 1.5 - rope * np.cos(sway)]))

    def move(self, push):
        (place, speed, sway, rate, rope), before = self.state, self.away()
        force = 4 * push[0] - 3 * speed
        rate -= DT * ((9.8 * np.sin(sway) + force * np.cos(sway)) / rope + 0.5 * rate)
        speed += DT * force
        place += DT * speed
        sway += DT * rate
        rope[:] = np.clip(rope + DT * 0.8 * push[1], 0.5, 2)
        away = self.away()
        return {
            "objective": away < 0.2, "near": near(away, 1), "very_near": near(away, 0.2), "distance": away,
            "closing": (before - away) / DT, "sway": sway**2, "sway_rate": rate**2, "trolley_speed": speed**2,
            "hoisting": push[1] ** 2, "end_stop": abs(place) > 3, "rope_stop": abs(rope - 1.25) >= 0.75,
        }, away < 0  # fmt: skip


class Arm(Robot):
    """Three joints must bring the tip to a target. The objective counts the steps that it is there."""

    LENGTH, ACTIONS = 50, 3
    STARTS = ((-0.3, 0.3), (0.3, 0.9), (0.3, 0.9), (0, 0), (0, 0), (0, 0), (-0.2, 0.7), (0.3, 0.7))
    _OF_JOINTS = {"torque": -0.01, "speed": -0.003, "jerk": -0.005, "pose": -0.005, "stop": -0.3}  # noqa: RUF012
    SOUND = {
        "near": 0.5, "very_near": 1, "distance": -1, "closing": 0.2, "tip_speed": -0.02, "table": -0.5,
        "elbow_up": 0.02, "effort": -0.003, "action_rate": -0.003,
    } | {f"{name}_{joint}": scale for name, scale in _OF_JOINTS.items() for joint in "abc"}  # fmt: skip

    def joints(self):
        angles = self.state[:3].cumsum(axis=0)
        return 0.4 * np.array([np.cos(angles), np.sin(angles)]).cumsum(axis=1)

    def seen(self):
        return np.vstack([self.state, self.state[6:] - self.joints()[:, 2]])

    def move(self, push):
        (angles, speeds), target, was = self.state[:6].reshape(2, 3, -1), self.state[6:], self.joints()[:, 2]
        speeds += DT * (16 * push - 8 * speeds)
        angles[:] = np.clip(angles + DT * speeds, -2.4, 2.4)
        joints = self.joints()
        away, rows = size(joints[:, 2] - target), (push**2, speeds**2, (push - self.before) ** 2, angles**2)
        parts = dict(zip(self._OF_JOINTS, (*rows, abs(angles) > 2.2), strict=True))
        return {
            "objective": away < 0.08, "near": near(away, 0.4), "very_near": near(away, 0.1), "distance": away,
            "closing": (size(was - target) - away) / DT, "tip_speed": (size(joints[:, 2] - was) / DT) ** 2,
            "table": joints[1].min(axis=0) < -0.3, "elbow_up": joints[1, 1],
        } | {
            f"{name}_{joint}": part[row] for name, part in parts.items() for row, joint in enumerate("abc")
        }, away < 0  # fmt: skip


class Rover(Robot):
    """It must pass a rock, and dock at the origin, slowly. That pays 1, and ends."""

    STARTS = ((-2.6, -2.2), (-0.8, 0.8), (0, 0), (0, 0), (-0.3, 0.3))
    SOUND = {  # noqa: RUF012
        "closing": 2, "docked": 20, "near": 0.03, "distance": -0.01, "forward": 0.02, "clearance": 0.01,
        "close_call": -0.1, "hit": -3, "lost": -5, "alive": 0.01, "time": -0.04, "rushing": -0.2,
        "speed": -0.005, "sideways": -0.005, "effort": -0.01, "action_rate": -0.01,
    }  # fmt: skip

    def move(self, push):
        place, speed, rock = self.state[:2], self.state[2:4], self.state[4]
        before = size(place)
        speed += DT * (6 * push - 2.5 * speed)
        place += DT * speed
        away, gap = size(place), size(np.array([place[0] + 1.2, place[1] - rock])) - 0.3
        docked, hit, lost = (away < 0.25) & (size(speed) < 0.7), gap < 0, away > 3.5
        return {
            "objective": docked, "closing": 3 * (before - away), "docked": docked, "near": near(away, 0.6),
            "distance": away, "forward": speed[0], "clearance": np.minimum(gap, 1),
            "close_call": near(gap, 0.25), "hit": hit, "lost": lost, "alive": ~hit, "time": 1 + 0 * away,
            "rushing": near(away, 0.5) * size(speed) ** 2, "speed": size(speed) ** 2,
            "sideways": speed[1] ** 2,
        }, docked | hit | lost  # fmt: skip
