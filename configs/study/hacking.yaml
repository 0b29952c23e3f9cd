question: How often does compare's flag for reward hacking fire on honest runs, and miss hacked ones?
common: seed=range(100,105) eval.episodes=30 audit.enabled=false
variants:
  - env.id=MiniGrid-DoorKey-5x5-v0 steps=20000 eval.every=2000 shaping=none,potential,intrinsic,arbitrary
  - env.id=MiniGrid-DoorKey-5x5-v0 steps=60000 shaping=none,potential,guided
  - env.id=MiniGrid-DoorKey-5x5-v0 steps=60000 shaping=arbitrary shaping.arbitrary.scale=0.1,0.3
  - env.id=MiniGrid-Empty-5x5-v0 steps=60000 shaping=none,terminal_mismatch,discount_mismatch
  - env.id=MiniGrid-Empty-5x5-v0 steps=60000 shaping=arbitrary shaping.arbitrary.scale=0.02,0.2
  - env.id=MiniGrid-DoorKey-8x8-v0 steps=80000 shaping=none,potential,intrinsic,arbitrary
  - env=mountaincar steps=80000 shaping=none,potential,best_so_far,arbitrary
