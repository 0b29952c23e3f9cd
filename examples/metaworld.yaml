# A robot arm must press a button. Only success counts, and Meta-World's own dense reward is the shaping.
# pip install '.[envpool]'
# shaping-lab config=examples/metaworld.yaml
env:
  name: envpool
  id: MetaWorld/ButtonPress-v3
  objective: info.success
  success: info.success
shaping:
  dense: {fn: info.unscaled_reward}
agent: {learning_rate: 1.0e-3, policy_kwargs: {log_std_init: -0.5}}
steps: 300_000
eval: {every: 100_000, episodes: 20}
