# A bonus for being far, in steps, from everywhere that the episode has been. It needs no hints.
defaults:
  - _bonus@explore
  - _self_

explore:
  _target_: shaping.Explore
  scale: 0.003
  form: anneal
  anneal_share: 0.8
  key: null
  features: 32
  memory: 256
