question: Does explore help SAC on dm_control's sparse tasks?
common: config=examples/sparse_control.yaml shaping=explore,none seed=range(5)
variants:
  - env.id=PendulumSwingup-v1 steps=150000 eval.every=50000
  - env.id=CartpoleSwingupSparse-v1 steps=500000,1000000
