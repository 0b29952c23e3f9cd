# Hopper's own reward, taken apart. The objective is forward speed, and the rest are named terms.
# shaping-lab config=examples/hopper.yaml
env:
  name: gym
  id: Hopper-v5
  objective: info.reward_forward
  privileged: hopper.py:state
shaping:
  alive: {fn: info.reward_survive}
  effort: {fn: info.reward_ctrl}
  # At scale 0 a term is logged and not paid, so this file trains on exactly the original reward.
  upright: {potential: hopper.py:upright, scale: 0}
