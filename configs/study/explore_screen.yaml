question: Does a noisy screen distract explore?
common: env=noisy_tv env.id=NoisyTV-v0,NoisyTV-Hard-v0 shaping=explore steps=200000 seed=range(5) eval.episodes=30 env.threshold=0.8
variants:
  - env.kwargs.screen=true label='screen on'
  - env.kwargs.screen=false label='screen off'
