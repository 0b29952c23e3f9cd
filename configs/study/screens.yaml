question: Is information gain, paid as a BAMPF, safe from a noisy screen?
common: env=noisy_tv env.id=NoisyTV-v0,NoisyTV-Hard-v0 seed=range(10) eval.episodes=30
variants:
  - shaping=none
  - shaping=information_gain shaping.information_gain.form=bampf label='information gain, BAMPF'
  - shaping=information_gain shaping.information_gain.form=bampf shaping.information_gain.ignore_noise=false label='information gain, noise not learned'
  - shaping=icm shaping.icm.form=raw label='prediction error, raw'
