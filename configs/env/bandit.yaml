name: bandit
id: bandit
priors: [[1, 1], [1, 1]]  # Beta(a, b) for each arm
pulls: 10
show_belief: true
