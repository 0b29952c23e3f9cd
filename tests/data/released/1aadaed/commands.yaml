# Each command was run with the release 1aadaed, as ../e02cd6f/freeze.py does. `stop` is the step at which the run of
# seed 1 was sent SIGTERM. The run of seed 0 finished. Each search was stopped after two of its runs.
common: eval.episodes=2 eval.every=0 agent.policy_kwargs.net_arch=[4] wandb.mode=disabled resume=true
runs:
  own:
    words: config=track.yaml env.frame_stack=2 env.normalize_obs=true n_envs=2 agent.n_steps=32 steps=256
    stop: 140
  sac:
    words: config=track.yaml env.kwargs.continuous=true agent=sac agent.learning_starts=16 agent.buffer_size=200 agent.batch_size=8 steps=64
    stop: 40
  preset:
    words: env=gym env.id=CartPole-v1 shaping=intrinsic +trial=3 steps=768
    stop: 400
  explore:
    words: env=mountaincar shaping=explore n_envs=2 agent.n_steps=64 steps=384
    stop: 200
  recurrent:
    words: env=bandit env.pulls=3 agent=recurrent_ppo agent.policy_kwargs.lstm_hidden_size=4 shaping=coverage n_envs=2 agent.batch_size=80 steps=240
    stop: 120
searches:
  tune: tune env=gym env.id=CartPole-v1 steps=256 search=search.yaml tune.trials=3 tune.seeds=1 tune.fresh_seeds=1 tune.jobs=1 audit.enabled=false
  reward: tune search=reward config=track.yaml shaping.right.form=raw shaping.left.scale=0.2 n_envs=4 agent.n_steps=32 agent.learning_rate=0.02 steps=768 audit.search_steps=600 tune.trials=6 tune.seeds=1 tune.fresh_seeds=1 tune.jobs=1
