question: Does SAC with the preset reach RL Zoo's return on Pendulum?
common: env=gym env.id=Pendulum-v1 agent=sac env.threshold=-200 seed=range(5)
variants:
  - shaping=none
