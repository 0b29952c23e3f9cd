# A pole on a cart, which pays only while it is upright and the cart is in the middle.
# shaping-lab config=examples/sparse_control.yaml
# It needs `pip install '.[envpool]'`.
env:
  name: envpool
  id: CartpoleSwingupSparse-v1
  wrappers: [gymnasium.wrappers.vector.FlattenObservation]  # SAC's n_steps takes no Dict.
agent:
  name: sac
  learning_rate: 1.0e-3
  n_steps: 5
  ent_coef: auto_0.01
  learning_starts: 5_000
  policy_kwargs: {net_arch: [64, 64]}
shaping: explore
steps: 1_000_000
n_envs: 8
eval: {every: 100_000, episodes: 10}
