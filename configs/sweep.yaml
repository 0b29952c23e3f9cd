# The launcher's settings. By default a sweep runs on every core of this machine.
defaults:
  - override hydra/launcher: joblib
