question: Does explore, with the same defaults, find a far goal in a continuous maze?
common: config=examples/sparse_maze.yaml
# With none goes the best setting that was found for it.
variants:
  - seed=range(10,20) shaping=explore label=explore
  - seed=range(10,20) shaping=none label=none agent.ent_coef=0.01
  - >-
    seed=range(5) shaping=explore label=explore agent.learning_rate=auto
    env.id=examples/sparse_maze.py:PointMazeLarge steps=800000 n_envs=32 gamma=0.997 eval.every=200000
  - >-
    seed=range(5) shaping=none label=none agent.ent_coef=0.01 agent.learning_rate=auto
    env.id=examples/sparse_maze.py:PointMazeLarge steps=800000 n_envs=32 gamma=0.997 eval.every=200000
