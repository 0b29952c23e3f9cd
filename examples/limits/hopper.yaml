# Hopper may be too fast on at most 25 steps of an episode, as in Safety-Gymnasium.
# pip install '.[envpool]'
# shaping-lab config=examples/limits/hopper.yaml
env: {name: envpool, id: Hopper-v4, normalize_obs: true}
limits:
  speeding: {fn: "hopper.py:speeding", max: 25, per: episode}
steps: 2_000_000
n_envs: 16
# Without the bonus for entropy, it learns to stand still and never tries to hop.
agent: {n_steps: 1024, batch_size: 256, n_epochs: 10, learning_rate: 7.0e-4, ent_coef: 0.015}
eval: {every: 0, episodes: 20}
