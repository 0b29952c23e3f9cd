question: Are intrinsic rewards better as advice than in their default forms?
common: eval.every=0 seed=range(10,15)
variants:
  - shaping=explore,intrinsic,rnd reward.form=null,advice env.id=MiniGrid-DoorKey-8x8-v0 steps=120000
  - shaping=explore,intrinsic,rnd reward.form=null,advice env.id=MiniGrid-KeyCorridorS3R3-v0 steps=300000
  - shaping=explore,intrinsic,rnd reward.form=null,advice env=mountaincar steps=60000
