# With less noise or a shorter horizon, it learns to stand still or to dive forward, and never to hop.
for: [Hopper-v*, envpool/Hopper-v5]
ppo:
  steps: 600_000
  n_envs: 16
  gamma: 0.995
  agent: {n_steps: 128, gae_lambda: 0.98, ent_coef: 0.005, policy_kwargs: {log_std_init: 0}}
