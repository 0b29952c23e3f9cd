question: Does explore help SAC on dm_control's sparse tasks?
common: config=examples/sparse_control.yaml seed=range(5)
variants:
  - shaping=explore label=explore env.id=PendulumSwingup-v1 steps=150000 eval.every=50000
  - shaping=none label=none env.id=PendulumSwingup-v1 steps=150000 eval.every=50000
  - shaping=explore label=explore steps=500000,1000000
  - shaping=none label=none steps=500000,1000000
