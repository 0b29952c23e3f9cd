# A hopper must go as fast as it can, with little torque and few falls. No weight is given.
# shaping-lab config=examples/pogo.yaml
env: {name: gym, id: "pogo.py:Pogo-v0", objective: info.vx}
limits:
  torque: {fn: info.raw.torque, max: 0.5}
  falls: {fn: info.fell, max: 0.05, per: episode}
steps: 300_000
eval: {every: 50_000, episodes: 50}
