# python run.py -m study=examples/limits/weights.yaml seed=100 out=runs/limits_weights
question: Which fixed weights on torque and falls give Pogo the best speed within its limits?
# The bounds are so wide that they only measure.
common: >-
  config=examples/pogo.yaml limits.torque.max=1000 limits.falls.max=1000 eval.every=0 audit.enabled=false
  shaping=[torque,falls] shaping.torque.fn=info.raw.torque shaping.falls.fn=info.fell
variants:
  - shaping.torque.scale=-0.3,-0.6,-0.9,-1.5 shaping.falls.scale=0,-3,-15,-75
