# Eight arms, of which one is good, and a ninth that only says which.
name: hint_bandit
id: hint_bandit
pulls: 5
show_belief: true
