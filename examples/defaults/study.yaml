# pip install '.[envpool,mujoco,box2d]'
# python run.py -m study=examples/defaults/study.yaml out=runs/defaults
question: On tasks that they were not tuned on, do the defaults end no worse than Stable-Baselines3's?
common: seed=range(5) eval.every=0 eval.episodes=20 audit.enabled=false
variants:
  - >-
    label=ours
    env=gym env.id=examples/defaults/tasks.py:CliffWalking_x1000,examples/defaults/tasks.py:ContinuousCar_x0.001,examples/defaults/tasks.py:Pusher_x100,examples/defaults/tasks.py:BipedalWalker_x0.1,examples/defaults/tasks.py:Ant_x0.01,examples/defaults/tasks.py:Humanoid_x10
  - >-
    label=ours
    env=envpool env.id=Catch-v0,CartpoleSwingup-v1,BallInCupCatch-v1,ReacherEasy-v1,CartpoleBalance-v1,FingerSpin-v1,PointMassEasy-v1,CartpoleBalanceSparse-v1,CheetahRun-v1,FingerTurnEasy-v1,FishUpright-v1,WalkerStand-v1,WalkerWalk-v1
  - >-
    label=stock n_envs=1 env.normalize_obs=false agent.n_steps=2048 agent.batch_size=64 agent.n_epochs=10
    agent.learning_rate=3e-4 agent.decay_rate=false agent.normalize_values=false
    env=gym env.id=examples/defaults/tasks.py:CliffWalking_x1000,examples/defaults/tasks.py:ContinuousCar_x0.001,examples/defaults/tasks.py:Pusher_x100,examples/defaults/tasks.py:BipedalWalker_x0.1,examples/defaults/tasks.py:Ant_x0.01,examples/defaults/tasks.py:Humanoid_x10
  - >-
    label=stock n_envs=1 env.normalize_obs=false agent.n_steps=2048 agent.batch_size=64 agent.n_epochs=10
    agent.learning_rate=3e-4 agent.decay_rate=false agent.normalize_values=false
    env=envpool env.id=Catch-v0,CartpoleSwingup-v1,BallInCupCatch-v1,ReacherEasy-v1,CartpoleBalance-v1,FingerSpin-v1,PointMassEasy-v1,CartpoleBalanceSparse-v1,CheetahRun-v1,FingerTurnEasy-v1,FishUpright-v1,WalkerStand-v1,WalkerWalk-v1
