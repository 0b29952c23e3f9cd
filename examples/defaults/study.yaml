# python run.py -m study=examples/defaults/study.yaml out=runs/defaults
question: On tasks that they were not tuned on, do the defaults end no worse than Stable-Baselines3's?
common: >-
  env=gym seed=range(5) eval.every=0 eval.episodes=50 audit.enabled=false
  env.id=examples/defaults/tasks.py:Blackjack_x1,examples/defaults/tasks.py:Taxi_x0.01,examples/defaults/tasks.py:FrozenLake8x8_x1000,examples/defaults/tasks.py:Reacher_x100,examples/defaults/tasks.py:DoublePendulum_x0.001,examples/defaults/tasks.py:Swimmer_x1,examples/defaults/tasks.py:Walker2d_x1,examples/defaults/tasks.py:LanderContinuous_x10,examples/defaults/tasks.py:OpenMaze_x0.001
variants:
  - label=ours
  - >-
    label=stock n_envs=1 env.normalize_obs=false agent.n_steps=2048 agent.batch_size=64 agent.n_epochs=10
    agent.learning_rate=3e-4 agent.decay_rate=false agent.normalize_values=false
