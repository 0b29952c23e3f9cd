question: With no further setting, do both agents learn what the audit predicts, under each kind of shaping?
common: agent=ppo,dqn shaping=none,potential,arbitrary,intrinsic seed=range(10,15)
variants:
  - env=minigrid
  - env=mountaincar
