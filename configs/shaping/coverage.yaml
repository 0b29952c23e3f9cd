# The number of states that the episode has been in, as a potential.
defaults:
  - _bonus@coverage
  - _tabular@coverage
  - _self_

coverage:
  _target_: shaping.EpisodicCount
  scale: 0.01
  form: bampf
  first_visit: true
  from_start: true
