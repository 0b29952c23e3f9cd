# The hopper's own reward, as its eight terms. The objective, its speed, is scored and not paid.
# shaping-lab audit config=examples/pogo_terms.yaml
env: {name: gym, id: "pogo.py:Pogo-v0", objective: info.vx}
reward: {terms: info.reward_*, objective_scale: 0}
