# γΦ(s′) − Φ(s). With no fn, Φ is the task's default.
defaults:
  - _potential@potential
  - _self_

potential:
  _target_: shaping.PotentialShaping
  fn: null
  scale: 1.0
  offset: 0.0
