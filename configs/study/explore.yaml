question: Does a bonus that has no hints solve the hard mazes?
common: env.hold_out=true seed=range(5)
variants:
  - shaping=explore label=explore env.id=MiniGrid-DoorKey-8x8-v0 steps=120000 eval.every=20000
  - shaping=explore label=explore env.id=MiniGrid-DoorKey-16x16-v0
  - shaping=explore label=explore env.id=MiniGrid-MultiRoom-N6-v0 eval.every=200000
  - shaping=explore label=explore env.id=MiniGrid-KeyCorridorS4R3-v0 steps=3000000 eval.every=300000
  - shaping=explore label=explore env.id=MiniGrid-ObstructedMaze-2Dlh-v0 eval.every=300000
  # For each task, the best of five settings for none.
  - shaping=none label=none env.id=MiniGrid-DoorKey-8x8-v0 steps=120000 eval.every=20000 agent.learning_rate=0.0007
  - shaping=none label=none env.id=MiniGrid-DoorKey-16x16-v0
  - shaping=none label=none env.id=MiniGrid-MultiRoom-N6-v0 eval.every=200000
  - shaping=none label=none env.id=MiniGrid-KeyCorridorS4R3-v0 steps=3000000 eval.every=300000
  - shaping=none label=none env.id=MiniGrid-ObstructedMaze-2Dlh-v0 eval.every=300000 agent.ent_coef=0.003
