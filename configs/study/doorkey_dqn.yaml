question: Does the theory hold for DQN on DoorKey-5x5?
common: env.id=MiniGrid-DoorKey-5x5-v0 agent=dqn seed=range(10)
variants:
  - shaping=none,potential,arbitrary,intrinsic,progress
