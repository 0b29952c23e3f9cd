# Hopper may be too fast on at most 25 steps of an episode, as in Safety-Gymnasium.
# pip install '.[envpool]'
# shaping-lab config=examples/limits/hopper.yaml
env: {name: envpool, id: Hopper-v4}
limits:
  speeding: {fn: "hopper.py:speeding", max: 25, per: episode}
steps: 2_000_000
eval: {every: 0, episodes: 20}
