# Any other key is passed to sb3-contrib's RecurrentPPO, whose defaults hold for the rest.
name: recurrent_ppo
learner: stock
policy: auto
learning_rate: 3.0e-4
decay_rate: false
