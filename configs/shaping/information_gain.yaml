# The fall in entropy of a Dirichlet posterior over the dynamics.
defaults:
  - _bonus@information_gain
  - _tabular@information_gain
  - _self_

information_gain:
  _target_: shaping.InformationGain
  scale: 0.01
  form: grm
  outcomes: 16
  ignore_noise: false
