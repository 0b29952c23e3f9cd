question: Does shaping speed up an agent that must learn to explore, and does it bias it?
common: env=hint_bandit agent=recurrent_ppo seed=range(10)
variants:
  - shaping=none
  - shaping=potential label='certainty, BAMPF'
  - shaping=progress label='certainty, raw'
