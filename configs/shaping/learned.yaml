# A potential that is the agent's own value estimate.
defaults:
  - _potential@learned
  - _self_

learned:
  _target_: shaping.LearnedPotential
  scale: 0.5
