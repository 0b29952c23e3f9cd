# What the environment's own reward pays beyond env.objective.
defaults:
  - _bonus@builtin
  - _self_

builtin:
  _target_: shaping.FunctionTerm
