# InvertedPendulum where only lasting to the end counts, with a reward that needs tuning.
# shaping-lab tune search=reward config=examples/tuning/pendulum.yaml
env: {name: gym, id: InvertedPendulum-v5, kwargs: {max_episode_steps: 200}, objective: "pendulum.py:balanced"}
agent:
  n_steps: 32
  batch_size: 64
  n_epochs: 6
  learning_rate: 3.0e-3
  decay_rate: true
  clip_range: 0.2
  policy_kwargs: {net_arch: [32, 32]}
gamma: 0.99
n_envs: 8
steps: 7_680
eval: {every: 0, episodes: 8, deterministic: false}
audit: {search_steps: 100_000}
shaping:
  alive: {fn: info.reward_survive}
  upright: {potential: "pendulum.py:upright"}
  effort: {fn: "pendulum.py:effort", scale: 0.1}
  hurry: {fn: "pendulum.py:hurry", scale: 3}
  derailed: {fn: "pendulum.py:derailed"}
