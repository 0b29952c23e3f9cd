env: gym
agent.n_steps: 64
steps: 128
audit.enabled: false
eval.episodes: 2
eval.every: 0
agent.policy_kwargs.net_arch:
- 4
wandb.mode: disabled
agent.learning_rate: 0.0026938830192854116
