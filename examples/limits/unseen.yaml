# python run.py -m study=examples/limits/unseen.yaml out=runs/limits_unseen
question: Do limits find the known optimum on tasks that their controller was not tuned on?
common: env=gym seed=range(5) eval.every=0 audit.enabled=false
variants:
  - >-
    label='Cruise (best 100)' env.id=examples/limits/known.py:Cruise-v0 eval.episodes=1
    limits.drag.fn=info.drag limits.drag.max=1
  - >-
    label='Orchard (best 25.5)' env.id=examples/limits/known.py:Orchard-v0 eval.episodes=200
    limits.baskets.fn=info.baskets limits.baskets.max=30 limits.baskets.per=episode
  - >-
    label='SAC, Cruise (best 100)' env.id=examples/limits/known.py:Cruise-v0 eval.episodes=1
    limits.drag.fn=info.drag limits.drag.max=1
    agent=sac steps=12000 agent.learning_rate=1e-3 agent.policy_kwargs.net_arch=[32,32]
