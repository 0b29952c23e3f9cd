"""Gymnasium's tasks under other names, so that no preset applies, and with rewards in other units."""

import gymnasium as gym
import gymnasium_robotics  # noqa: F401  (It registers PointMaze.)

_MAZE = {"continuing_task": False}
DEVELOPMENT = {
    "CartPole": ("CartPole-v1", 1000, {}),
    "Acrobot": ("Acrobot-v1", 0.001, {}),
    "LunarLander": ("LunarLander-v3", 1, {}),
    "FrozenLake": ("FrozenLake-v1", 1, {}),
    "Pendulum": ("Pendulum-v1", 1, {}),
    "InvertedPendulum": ("InvertedPendulum-v5", 0.01, {}),
    "Hopper": ("Hopper-v5", 1, {}),
    "UMaze": ("PointMaze_UMaze-v3", 100, _MAZE),
    "Blackjack": ("Blackjack-v1", 1, {}),
    "Taxi": ("Taxi-v4", 0.01, {}),
    "FrozenLake8x8": ("FrozenLake8x8-v1", 1000, {}),
    "Reacher": ("Reacher-v5", 100, {}),
    "DoublePendulum": ("InvertedDoublePendulum-v5", 0.001, {}),
    "Swimmer": ("Swimmer-v5", 1, {}),
    "Walker2d": ("Walker2d-v5", 1, {}),
    "LanderContinuous": ("LunarLanderContinuous-v3", 10, {}),
    "OpenMaze": ("PointMaze_Open-v3", 0.001, _MAZE),
}
# The study adds thirteen of EnvPool's tasks.
TEST = {
    "CliffWalking": ("CliffWalking-v1", 1000, {}),
    "ContinuousCar": ("MountainCarContinuous-v0", 0.001, {}),
    "Pusher": ("Pusher-v5", 100, {}),
    "BipedalWalker": ("BipedalWalker-v3", 0.1, {}),
    "Ant": ("Ant-v5", 0.01, {}),
    "Humanoid": ("Humanoid-v5", 10, {}),
}
# For DQN, `bins` cuts each continuous action into so many choices. Its study adds EnvPool's Catch.
DQN_DEVELOPMENT = {
    **{name: DEVELOPMENT[name] for name in ("CartPole", "Acrobot", "LunarLander", "Taxi")},
    "Pendulum5": ("Pendulum-v1", 1, {"bins": 5}),
    "UMaze3": ("PointMaze_UMaze-v3", 100, _MAZE | {"bins": 3}),
}
DQN_TEST = {
    **{name: (DEVELOPMENT | TEST)[name] for name in ("CliffWalking", "Blackjack", "FrozenLake8x8")},
    "InvertedPendulum7": ("InvertedPendulum-v5", 0.01, {"bins": 7}),
    "DoublePendulum7": ("InvertedDoublePendulum-v5", 0.001, {"bins": 7}),
    "Reacher3": ("Reacher-v5", 100, {"bins": 3}),
    "Swimmer3": ("Swimmer-v5", 1, {"bins": 3}),
}


def _in_unit(task, unit, bins=None, **kwargs):
    env = gym.make(task, disable_env_checker=True, **kwargs).unwrapped
    if bins:
        env = gym.wrappers.DiscretizeAction(env, bins)
    return gym.wrappers.TransformReward(env, lambda reward: unit * float(reward))


for name, (task, unit, kwargs) in (DEVELOPMENT | TEST | DQN_DEVELOPMENT | DQN_TEST).items():
    limit = gym.spec(task).max_episode_steps or 200
    gym.register(
        f"{name}_x{unit}", _in_unit, max_episode_steps=limit, kwargs={"task": task, "unit": unit} | kwargs
    )
