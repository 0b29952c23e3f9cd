# MountainCar, with a reward that needs tuning and runs that are too short to do without one.
# shaping-lab tune search=reward config=examples/tuning/mountaincar.yaml
env: {name: mountaincar}
agent: {n_steps: 64, batch_size: 256, n_epochs: 6, learning_rate: 6.0e-3, policy_kwargs: {net_arch: [32, 32]}}
n_envs: 32
steps: 18_432
eval: {every: 0, episodes: 30, deterministic: false}
shaping:
  energy: {potential: "mountaincar.py:energy", scale: 20}
  speed: {fn: "mountaincar.py:speed", scale: 5}
  forwards: {fn: "mountaincar.py:forwards", scale: 3}
  effort: {fn: "mountaincar.py:effort", scale: 0.1}
  bump: {fn: "mountaincar.py:bump", scale: 0.1}
