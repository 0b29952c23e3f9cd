# A potential that counts the subgoals done.
defaults:
  - _potential@subgoal
  - _self_

subgoal:
  _target_: shaping.PotentialShaping
  fn: subgoals
  scale: 0.25
  offset: 0.0
