# 1/√N within the episode.
defaults:
  - _bonus@episodic_count
  - _tabular@episodic_count
  - _self_

episodic_count:
  _target_: shaping.EpisodicCount
  scale: 0.003
  form: anneal
  first_visit: false
  events: null
  event_weight: 20.0
  new_share: null
