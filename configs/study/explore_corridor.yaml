question: Does explore, as advice, solve KeyCorridor with rooms of 8 in 5 rows?
common: >-
  env.id=MiniGrid-KeyCorridorS6R3-v0 env.kwargs.room_size=8 env.kwargs.num_rows=5 env.hold_out=true
  env.past_actions=4 steps=20000000 eval.every=4000000 agent.batch_size=512 agent.n_epochs=2
  agent.learning_rate=1e-3 agent.ent_coef=0.012 agent.policy_kwargs.net_arch=[128,128]
  agent.policy_kwargs.activation_fn=ReLU seed=range(5)
variants:
  - shaping=explore shaping.explore.form=advice shaping.explore.features=8 label='explore as advice'
