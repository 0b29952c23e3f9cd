question: As advice, do the hints that ruin the summed reward, or that it wastes, solve the task?
common: reward.form=advice seed=range(20,25)
variants:
  - shaping=arbitrary agent=ppo,dqn steps=120000 eval.every=20000
  - shaping=arbitrary agent=ppo,dqn env=mountaincar
  - shaping=potential env.id=MiniGrid-DoorKey-16x16-v0
  - shaping=potential env.id=MiniGrid-LockedRoom-v0 eval.every=1000000
  - config=examples/tuning/lander.yaml label=written
  - config=examples/tuning/lander.yaml shaping.hurry.scale=0 shaping.astray.scale=0 label=sound
