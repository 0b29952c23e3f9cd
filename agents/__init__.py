"""Stable-Baselines3's PPO, DQN and SAC, with the same mathematics done faster."""

from agents.dqn import DQN
from agents.grid_cnn import GridCnn
from agents.ppo import PPO
from agents.sac import SAC

__all__ = ["DQN", "PPO", "SAC", "GridCnn"]
