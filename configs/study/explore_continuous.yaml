question: Does explore, with the same defaults, find a sparse goal in a continuous task?
common: shaping=none,explore seed=range(5)
variants:
  - env=mountaincar steps=40000 eval.every=8000 eval.episodes=50
  - config=examples/sparse_maze.yaml
