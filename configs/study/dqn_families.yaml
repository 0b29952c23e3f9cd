question: On MiniGrid families that no preset was tuned on, does DQN learn wherever PPO does?
common: agent=ppo,dqn shaping=none,potential,intrinsic steps=300000 eval.every=0 seed=range(5)
variants:
  - env.id=MiniGrid-LavaCrossingS9N1-v0
  - env.id=MiniGrid-UnlockPickup-v0
