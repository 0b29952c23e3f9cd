env: {name: mountaincar}
agent: {n_steps: 64, batch_size: 256, n_epochs: 6, learning_rate: 6.0e-3, policy_kwargs: {net_arch: [32, 32]}}
n_envs: 32
steps: 24_576
eval: {every: 0, episodes: 30, deterministic: false}
shaping:
  helpful: {fn: "terms.py:speed", scale: 30}
  harmful: {fn: "terms.py:forwards", scale: 3}
