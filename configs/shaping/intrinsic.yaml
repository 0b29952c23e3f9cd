# The general default: a bonus for each state new to the episode, annealed.
defaults:
  - _bonus@intrinsic
  - _tabular@intrinsic
  - _self_

intrinsic:
  _target_: shaping.EpisodicCount
  scale: 0.01
  form: anneal
  first_visit: true
  events: null
  event_weight: 20.0
  new_share: 0.25
