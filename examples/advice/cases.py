"""Pairs of a task and a hint, on which advice was developed, and on which it is measured.

A hint is `SOUND` if the summed reward should do the task with it, `EXPLOITABLE` if it shows the way but
rewards something else more, and `MISLEADING` if it does not show the way at all. Each test task's budget was
set with no hint and with the summed sound one, before advice ran on it.
"""

import runpy
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROBOTS, LANDER = HERE.parent / "tuning/robots.py", HERE.parent / "lunar_lander.py"
SOUND, EXPLOITABLE, MISLEADING = "sound", "exploitable", "misleading"


class Task(NamedTuple):
    env: dict
    steps: int
    episodes: int
    hints: dict
    """By name: its kind, and its terms."""
    rest: dict | None = None


def hint(name, scale=1.0):
    is_builtin = name in ("closer", "displaced") or name.startswith("info.")
    return {
        name.removeprefix("info."): {"fn": name if is_builtin else f"{HERE}/hints.py:{name}", "scale": scale}
    }


def mix(**scales):
    return {"mix": {"fn": f"{HERE}/hints.py:mix", "args": scales}}


def maze(name):
    return {"name": "minigrid", "id": f"MiniGrid-{name}-v0"}


def robot(name, **more):
    return {"name": "batched", "make": f"{ROBOTS}:{name}", **more}


def pool(name, objective=None, steps=None):
    env = {"name": "envpool", "id": name, "kwargs": {"max_episode_steps": steps} if steps else {}}
    if objective is None:
        return env
    return env | {"objective": objective if "." in objective else f"{HERE}/hints.py:{objective}"}


def designed(name, **changes):
    """The robot's own sound reward."""
    return mix(**runpy.run_path(str(ROBOTS))[name].SOUND | changes)


GAINED, CLOSER, NEARNESS = hint("gained", 0.05), hint("closer", 0.1), hint("nearness", 0.1)
DRONE = mix(near=1, very_near=1, closing=0.5, alive=0.3, crash=-10, tilt=-0.3, spin=-0.02)
FLIGHT = {
    name: {"fn": f"{LANDER}:{name}", "scale": scale}
    for name, scale in {"nearer": 100, "slower": 100, "straighter": 100, "touching": 10}.items()
}
FUEL = {
    name: {"fn": f"{LANDER}:{name}", "scale": scale}
    for name, scale in {"main_engine": 0.3, "side_engines": 0.03}.items()
}

# fmt: off
DEVELOPMENT = {
    "DoorKey-8x8": Task(maze("DoorKey-8x8"), 160_000, 50, {
        "closer": (EXPLOITABLE, CLOSER),
        "nearness": (EXPLOITABLE, NEARNESS),
        "pickups": (MISLEADING, hint("pickups", 0.1))}),
    "DoorKey-16x16": Task(maze("DoorKey-16x16"), 300_000, 30, {"gained": (SOUND, GAINED)}),
    "DoorKey-6x6": Task(maze("DoorKey-6x6"), 150_000, 50, {
        "away": (MISLEADING, hint("farther", 0.1)),
        "noise": (MISLEADING, hint("noise", 0.1))}),
    "LavaGapS7": Task(maze("LavaGapS7"), 60_000, 50, {"closer": (EXPLOITABLE, CLOSER)}),
    "MultiRoom-N6": Task(maze("MultiRoom-N6"), 250_000, 50, {
        "gained": (SOUND, GAINED),
        "closer": (EXPLOITABLE, CLOSER)}),
    "MountainCar": Task({"name": "mountaincar"}, 120_000, 30, {
        "displacement": (EXPLOITABLE, hint("displaced", 5)),
        "speed": (EXPLOITABLE, hint("car_speed", 50))}),
    "ContinuousCar": Task(pool("MountainCarContinuous-v0", steps=300), 60_000, 16, {
        "displacement": (SOUND, hint("car_displacement")),
        "speed": (EXPLOITABLE, hint("car_speed", 50))}),
    "Pendulum": Task(pool("Pendulum-v1", "pendulum_upright"), 60_000, 16, {
        "height": (SOUND, hint("pendulum_height"))}),
    "Cart": Task(pool("CartPole-v1", "cart_far", 200), 80_000, 16, {
        "speed": (MISLEADING, hint("cart_speed"))}),
    "Drone": Task(robot("Drone"), 30_000, 64, {
        "designed": (SOUND, DRONE),
        "closing": (SOUND, mix(closing=1, effort=-0.5))}),
    "StillDrone": Task(robot("Drone", objective=f"{HERE}/hints.py:drone_still"), 150_000, 64, {
        "designed": (SOUND, DRONE)}),
    "Courier": Task(robot("Courier"), 120_000, 64, {
        "designed": (SOUND, mix(reaching=1, carrying=2, picked=2, dropped=-2)),
        "grasps": (EXPLOITABLE, mix(reaching=1, carrying=2, picked=2)),
        "holding": (EXPLOITABLE, mix(near_parcel=1, holding=1, parcel_home=2))}),
    "Scooter": Task(robot("Scooter"), 20_000, 64, {
        "tracking": (SOUND, mix(tracking=1, lean=-0.5)),
        "forward": (EXPLOITABLE, mix(forward=1))}),
    "Lander": Task(pool("LunarLander-v3", f"{LANDER}:landing"), 600_000, 20, {"own": (SOUND, FLIGHT | FUEL)}),
}

TEST = {
    "LavaCrossingS9N2": Task(maze("LavaCrossingS9N2"), 200_000, 50, {
        "gained": (SOUND, GAINED),
        "closer": (EXPLOITABLE, CLOSER),
        "time cost": (EXPLOITABLE, GAINED | hint("constant", -0.1))}),
    "UnlockPickup": Task(maze("UnlockPickup"), 200_000, 50, {
        "gained": (SOUND, GAINED),
        "closer": (EXPLOITABLE, CLOSER),
        "pickups": (EXPLOITABLE, GAINED | hint("pickups", 0.1))}),
    "KeyCorridorS3R3": Task(maze("KeyCorridorS3R3"), 200_000, 50, {
        "gained": (SOUND, GAINED),
        "nearness": (EXPLOITABLE, NEARNESS)}),
    "SimpleCrossingS9N1": Task(maze("SimpleCrossingS9N1"), 200_000, 50, {
        "gained": (SOUND, GAINED),
        "away": (MISLEADING, hint("farther", 0.1)),
        "noise": (MISLEADING, hint("noise", 0.1))}),
    "Acrobot": Task(pool("Acrobot-v1", steps=150), 60_000, 32, {
        "energy": (SOUND, hint("acrobot_energy_gain", 5)),
        "height": (EXPLOITABLE, hint("acrobot_height"))}),
    "Car": Task(robot("Car"), 100_000, 64, {
        "designed": (SOUND, designed("Car")),
        "approach": (EXPLOITABLE, hint("closing_only", 2) | mix(aligned=0.2, offset=-0.1)),
        "time cost": (EXPLOITABLE, designed("Car", time=-1, hit=0, parked=0))}),
    "Rover": Task(robot("Rover"), 100_000, 64, {
        "designed": (SOUND, designed("Rover")),
        "nearness": (EXPLOITABLE, mix(near=1, closing=1)),
        "forward": (MISLEADING, mix(forward=1))}),
    "Crane": Task(robot("Crane"), 16_000, 64, {
        "designed": (SOUND, designed("Crane")),
        "approach": (EXPLOITABLE, hint("closing_only", 5)),
        "away": (MISLEADING, mix(distance=1))}),
    "ContinuousLander": Task(pool("LunarLanderContinuous-v3", f"{LANDER}:landing"), 500_000, 16, {
        "own": (SOUND, {"builtin": {}}),
        "legs": (EXPLOITABLE, {"builtin": {}} | hint("on_its_legs"))},
        {"gamma": 0.999, "agent": {"gae_lambda": 0.98, "n_steps": 64}}),
    "Reacher": Task(pool("Reacher-v5", "tip_on_target"), 150_000, 64, {
        "own": (SOUND, hint("info.reward_dist", 10) | hint("info.reward_ctrl", 0.3)),
        "approach": (EXPLOITABLE, hint("tip_approach", 100)),
        "noise": (MISLEADING, hint("noise"))},
        {"gamma": 0.9, "agent": {"policy_kwargs": {"log_std_init": -1}}}),
    "HalfCheetah": Task(pool("HalfCheetah-v5", "galloping", 200), 150_000, 16, {
        "own": (SOUND, hint("info.reward_run") | hint("info.reward_ctrl")),
        "bouncing": (EXPLOITABLE, hint("info.reward_run") | hint("bouncing", 3))}),
    "WindowOpen": Task(pool("MetaWorld/WindowOpen-v3", "info.success", 150), 100_000, 16, {
        "own": (SOUND, hint("info.unscaled_reward")),
        "hovering": (EXPLOITABLE, hint("info.unscaled_reward") | hint("info.grasp_reward", 30))}),
    "DoorClose": Task(pool("MetaWorld/DoorClose-v3", "info.success", 150), 100_000, 16, {
        "own": (SOUND, hint("info.unscaled_reward"))}),
}
# fmt: on
