question: Does explore solve ObstructedMaze-Full?
common: env.id=MiniGrid-ObstructedMaze-Full-v0 env.hold_out=true seed=range(5)
variants:
  - shaping=explore label=explore
  - shaping=none label=none
