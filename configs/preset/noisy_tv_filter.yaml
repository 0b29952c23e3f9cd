for: [NoisyTV-v0, NoisyTV-Hard-v0]
after_release: true
all:
  shaping.information_gain.ignore_noise: true
