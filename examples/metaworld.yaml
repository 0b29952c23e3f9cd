# A robot arm must press a button. Only success counts, and Meta-World's own dense reward is the shaping.
# pip install '.[envpool]'
# shaping-lab config=examples/metaworld.yaml
env:
  name: envpool
  id: MetaWorld/ButtonPress-v3
  objective: info.success
  success: info.success
  normalize_obs: true
  reward_scale: 0.01
shaping:
  dense: {fn: info.unscaled_reward}
agent: {learning_rate: 1.0e-3, decay_rate: true, policy_kwargs: {log_std_init: -0.5}}
n_envs: 16
steps: 400_000
eval: {every: 100_000, episodes: 20}
