question: How do the published intrinsic rewards, as their papers define them, compare with explore and none?
common: env.hold_out=true eval.every=200000 seed=range(5)
variants:  # Each has the best of its four settings in baselines_tuning.
  - >-
    shaping=rnd label=rnd env.id=MiniGrid-DoorKey-16x16-v0 shaping.rnd.scale=0.0003
    shaping.rnd.form=raw shaping.rnd.key=image shaping.rnd.on_images=paper
    shaping.rnd.gamma=0.99 shaping.rnd.episodic=false
  - >-
    shaping=rnd label=rnd env.id=MiniGrid-MultiRoom-N6-v0 shaping.rnd.scale=0.001
    shaping.rnd.form=raw shaping.rnd.key=image shaping.rnd.on_images=paper
    shaping.rnd.gamma=0.99 shaping.rnd.episodic=false
  - >-
    shaping=icm label=icm env.id=MiniGrid-DoorKey-16x16-v0 shaping.icm.scale=0.0001
    shaping.icm.form=raw shaping.icm.key=image shaping.icm.on_images=paper
  - >-
    shaping=icm label=icm env.id=MiniGrid-MultiRoom-N6-v0 shaping.icm.scale=0.001
    shaping.icm.form=raw shaping.icm.key=image shaping.icm.on_images=paper
  - >-
    shaping=ride label=ride env.id=MiniGrid-DoorKey-16x16-v0 shaping.ride.scale=0.0003
    shaping.ride.form=raw shaping.ride.key=image shaping.ride.on_images=paper
  - >-
    shaping=ride label=ride env.id=MiniGrid-MultiRoom-N6-v0 shaping.ride.scale=0.003
    shaping.ride.form=raw shaping.ride.key=image shaping.ride.on_images=paper
  - >-
    shaping=noveld label=noveld env.id=MiniGrid-DoorKey-16x16-v0 shaping.noveld.scale=0.003
    shaping.noveld.form=raw shaping.noveld.key=image shaping.noveld.on_images=paper
  - >-
    shaping=noveld label=noveld env.id=MiniGrid-MultiRoom-N6-v0 shaping.noveld.scale=0.001
    shaping.noveld.form=raw shaping.noveld.key=image shaping.noveld.on_images=paper
  - >-
    shaping=e3b label=e3b env.id=MiniGrid-DoorKey-16x16-v0 shaping.e3b.scale=0.001
    shaping.e3b.form=raw shaping.e3b.key=image shaping.e3b.on_images=paper
  - >-
    shaping=e3b label=e3b env.id=MiniGrid-MultiRoom-N6-v0 shaping.e3b.scale=0.001
    shaping.e3b.form=raw shaping.e3b.key=image shaping.e3b.on_images=paper
  - shaping=explore label=explore env.id=MiniGrid-DoorKey-16x16-v0 shaping.explore.scale=0.001
  - shaping=explore label=explore env.id=MiniGrid-MultiRoom-N6-v0 shaping.explore.scale=0.003
  - shaping=none label=none env.id=MiniGrid-DoorKey-16x16-v0 agent.ent_coef=0.001
  - shaping=none label=none env.id=MiniGrid-MultiRoom-N6-v0 agent.ent_coef=0.01
