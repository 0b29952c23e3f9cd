question: As advice, do the hints that ruin the summed reward, or that it wastes, solve the task?
common: reward.form=advice
variants:
  - shaping=arbitrary steps=120000 eval.every=20000 seed=range(20,25)
  - shaping=arbitrary steps=120000 eval.every=20000 agent=dqn seed=range(40,45)
  - shaping=arbitrary env=mountaincar seed=range(20,25)
  - shaping=arbitrary env=mountaincar agent=dqn seed=range(40,45)
  - shaping=potential env.id=MiniGrid-DoorKey-16x16-v0 seed=range(20,25)
  - shaping=potential env.id=MiniGrid-LockedRoom-v0 eval.every=1000000 seed=range(20,25)
  - config=examples/tuning/lander.yaml label=written seed=range(20,25)
  - config=examples/tuning/lander.yaml shaping.hurry.scale=0 shaping.astray.scale=0 label=sound seed=range(20,25)
