for: [bamdp, bandit, caterpillar, hint_bandit]
all:
  shaping.coverage.key: [state, belief]
recurrent_ppo:
  env.show_belief: false
