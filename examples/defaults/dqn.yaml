# pip install '.[envpool,mujoco,robotics]'
# python run.py -m study=examples/defaults/dqn.yaml out=runs/dqn_defaults
question: On tasks that they were not tuned on, do DQN's defaults end no worse than Stable-Baselines3's?
common: agent=dqn seed=range(5) eval.every=0 eval.episodes=100 audit.enabled=false
variants:
  - label=ours env=gym env.id=examples/defaults/tasks.py:CliffWalking_x1000,examples/defaults/tasks.py:Blackjack_x1,examples/defaults/tasks.py:FrozenLake8x8_x1000,examples/defaults/tasks.py:InvertedPendulum7_x0.01,examples/defaults/tasks.py:DoublePendulum7_x0.001,examples/defaults/tasks.py:Reacher3_x100,examples/defaults/tasks.py:Swimmer3_x1
  - label=ours env=envpool env.id=Catch-v0
  - label=Stable-Baselines3 config=examples/defaults/sb3_dqn.yaml env=gym env.id=examples/defaults/tasks.py:CliffWalking_x1000,examples/defaults/tasks.py:Blackjack_x1,examples/defaults/tasks.py:FrozenLake8x8_x1000,examples/defaults/tasks.py:InvertedPendulum7_x0.01,examples/defaults/tasks.py:DoublePendulum7_x0.001,examples/defaults/tasks.py:Reacher3_x100,examples/defaults/tasks.py:Swimmer3_x1
  - label=Stable-Baselines3 config=examples/defaults/sb3_dqn.yaml env=envpool env.id=Catch-v0
