question: Which of four settings is best for each method of the study baselines?
common: env.id=MiniGrid-DoorKey-16x16-v0,MiniGrid-MultiRoom-N6-v0 env.hold_out=true eval.every=200000 seed=100
variants:
  - >-
    shaping=noveld shaping.noveld.form=raw shaping.noveld.key=image shaping.noveld.on_images=paper
    shaping.noveld.scale=0.0001,0.0003,0.001,0.003
  - >-
    shaping=ride shaping.ride.form=raw shaping.ride.key=image shaping.ride.on_images=paper
    shaping.ride.scale=0.0001,0.0003,0.001,0.003
  - >-
    shaping=rnd shaping.rnd.form=raw shaping.rnd.key=image shaping.rnd.on_images=paper
    shaping.rnd.scale=0.0001,0.0003,0.001,0.003 shaping.rnd.gamma=0.99 shaping.rnd.episodic=false
  - >-
    shaping=icm shaping.icm.form=raw shaping.icm.key=image shaping.icm.on_images=paper
    shaping.icm.scale=0.0001,0.0003,0.001,0.003
  - >-
    shaping=e3b shaping.e3b.form=raw shaping.e3b.key=image shaping.e3b.on_images=paper
    shaping.e3b.scale=0.0001,0.0003,0.001,0.003
  - shaping=explore shaping.explore.scale=0.0003,0.001,0.003,0.01
  - shaping=none agent.ent_coef=0.001,0.003,0.01,0.03
