question: Does explore solve a maze from pixels, and does a noisy screen distract it?
common: config=examples/pixel_maze.yaml seed=range(5)
variants:
  - shaping=explore label=explore
  - shaping=explore label='explore, static' env.wrappers=[examples/pixel_maze.py:Static]
  - shaping=explore label='explore, remote' env.wrappers=[examples/pixel_maze.py:Remote]
  # The best of three settings for none.
  - shaping=none label=none
