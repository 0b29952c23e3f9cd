# Each command was run with the release e02cd6f, by freeze.py. `stop` is the step at which the run of
# seed 1 was sent SIGTERM. The run of seed 0 finished. The search was stopped after two of its runs.
common: eval.episodes=2 eval.every=0 agent.policy_kwargs.net_arch=[4] wandb.mode=disabled resume=true
runs:
  maze_dqn:
    words: env.id=MiniGrid-Empty-5x5-v0 agent=dqn shaping=[intrinsic,potential] agent.learning_starts=64 agent.buffer_size=160 agent.target_update_interval=64 steps=480
    stop: 200
  shop_dqn:
    words: config=shop.yaml agent=dqn agent.buffer_size=300 steps=480
    stop: 150
  wide_actions:
    words: config=shop.yaml env.kwargs.continuous=true steps=1024
    stop: 600
  vectorized:
    words: env=batched env.make=shop.py:shops shaping=rnd shaping.rnd.width=4 shaping.rnd.features=4 shaping.rnd.update_every=128 n_envs=4 steps=768
    stop: 400
  grey:
    words: env=gym env.id=shop.py:Window agent.policy_kwargs.net_arch=[1] n_envs=2 agent.n_steps=32 steps=192
    stop: 100
searches:
  optuna_reward: tune search=reward env=gym env.id=shop.py:Shop env.objective=info.sales shaping=[waste] shaping.waste.fn=info.waste shaping.waste.scale=-0.5 n_envs=4 agent.n_steps=32 steps=768 audit.search_steps=600 tune.trials=6 tune.seeds=1 tune.fresh_seeds=1 tune.jobs=1
