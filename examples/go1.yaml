# A quadruped must follow a commanded velocity. This pays exactly the simulator's reward: 0.02 times the
# sum of its 16 terms, and never less than 0. Tracking the velocity is the objective, and the rest is shaping.
# pip install '.[envpool]'
# shaping-lab config=examples/go1.yaml
env:
  name: envpool
  id: Go1JoystickFlatTerrain-v1
  objective: info.reward_tracking_lin_vel
  observe: state
  reward_scale: 0.02
reward: {terms: info.reward_*, floor: 0}
agent: {policy_kwargs: {log_std_init: -1}}
gamma: 0.97
steps: 1_000_000
eval: {every: 200_000, episodes: 8}
