# Any other key is passed to Stable-Baselines3's SAC, whose defaults hold for the rest.
name: sac
learner: tuned
policy: auto
learning_rate: 3.0e-4
decay_rate: false
