question: Does PPO with the preset reach RL Zoo's return on LunarLander?
common: env=gym env.id=LunarLander-v3 env.threshold=200 seed=range(5)
variants:
  - shaping=none
