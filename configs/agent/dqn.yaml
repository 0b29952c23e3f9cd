# Any other key is passed to Stable-Baselines3's DQN, whose defaults hold for the rest.
name: dqn
learner: tuned
policy: auto
learning_rate: 1.0e-4
decay_rate: false
layer_norm: false
double: false
dueling: false
