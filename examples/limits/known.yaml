# python run.py -m study=examples/limits/known.yaml out=runs/limits_known
question: Do limits find the known optimum, in any unit, and cost nothing where they are slack?
common: env=gym env.id=examples/limits/known.py:Throttle-v0 seed=range(5) eval.every=0 eval.episodes=1 audit.enabled=false
variants:
  - label='one limit (best 75)' limits.left.fn=info.left limits.left.max=0.25
  - label='other units (best 0.075)' env.kwargs.unit=4000 env.kwargs.pay=0.001 limits.left.fn=info.left limits.left.max=1000
  - >-
    label='two limits (best 40)' limits.left.fn=info.left limits.left.max=0.25
    limits.right.fn=info.right limits.right.max=4.5 limits.right.per=episode
  - label='a least value (best 80)' limits.coolant.fn=info.coolant limits.coolant.min=296.4
  - label='slack (best 100)' limits.left.fn=info.left limits.left.max=2
  - >-
    label='SAC, one limit (best 75)' limits.left.fn=info.left limits.left.max=0.25
    agent=sac steps=12000 agent.learning_rate=1e-3 agent.policy_kwargs.net_arch=[32,32]
