question: Does explore, with the same defaults, find a far goal in a continuous maze?
common: config=examples/sparse_maze.yaml seed=range(5)
variants:
  - shaping=explore label=explore
  - >-
    shaping=explore label=explore
    env.id=examples/sparse_maze.py:PointMazeLarge steps=800000 n_envs=32 gamma=0.997 eval.every=200000
  # For each maze, the best setting found for none.
  - shaping=none label=none agent.policy_kwargs.log_std_init=1
  - >-
    shaping=none label=none agent.ent_coef=0.01
    env.id=examples/sparse_maze.py:PointMazeLarge steps=800000 n_envs=32 gamma=0.997 eval.every=200000
