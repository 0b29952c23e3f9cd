# Reacher where only touching the target counts, with a reward that needs tuning.
# shaping-lab tune search=reward config=examples/tuning/reacher.yaml
env: {name: gym, id: Reacher-v5, objective: "reacher.py:touching"}
agent:
  n_steps: 32
  batch_size: 128
  n_epochs: 8
  learning_rate: 5.0e-3
  decay_rate: true
  gae_lambda: 0.8
  policy_kwargs: {net_arch: [32, 32], log_std_init: -1.5}
n_envs: 16
steps: 24_576
eval: {every: 0, episodes: 32}
audit: {search_steps: 150_000}
shaping:
  closeness: {potential: "reacher.py:closeness", scale: 10}
  near: {fn: "reacher.py:near", scale: 2}
  approach: {fn: "reacher.py:approach", scale: 300}
  effort: {fn: "reacher.py:effort", scale: 0.1}
  overreach: {fn: "reacher.py:overreach"}
