# Each command was run with the release c8724ef, by freeze.py. `stop` is the step at which the run of
# seed 1 was sent SIGTERM. The run of seed 0 finished.
common: eval.episodes=2 eval.every=0 agent.policy_kwargs.net_arch=[4] wandb.mode=disabled resume=true
runs:
  minigrid:
    words: env.id=MiniGrid-Empty-5x5-v0 shaping=[potential,intrinsic] n_envs=8 steps=768
    stop: 400
  cartpole:
    words: env=gym shaping=[arbitrary,intrinsic] shaping.arbitrary.fn=mine.py:lean shaping.arbitrary.form=pbim gamma=0.995 agent.n_steps=64 steps=192
    stop: 100
  pendulum:
    words: env=gym env.id=Pendulum-v1 shaping=potential shaping.potential.fn=mine.py:first agent.n_steps=64 steps=192
    stop: 100
  noisy_tv:
    words: env=noisy_tv shaping=[count,information_gain] shaping.count.form=bampf n_envs=16 steps=1536
    stop: 800
  bandit:
    words: env=bandit env.pulls=3 shaping=[potential,entropy] n_envs=4 agent.batch_size=80 steps=480
    stop: 240
  dqn:
    words: env=mountaincar agent=dqn shaping=[guided,best_so_far,learned] steps=64 agent.learning_starts=16 agent.buffer_size=64 agent.batch_size=8
    stop: 24
  neural:
    words: env=mountaincar shaping=[rnd,icm] shaping.rnd.width=4 shaping.rnd.features=2 shaping.rnd.update_every=16 shaping.icm.width=4 shaping.icm.features=2 shaping.icm.update_every=16 n_envs=2 steps=768
    stop: 400
tune: tune env=gym agent.n_steps=64 steps=128 search=search.yaml tune.seeds=1 tune.fresh_seeds=1 tune.jobs=1 audit.enabled=false
