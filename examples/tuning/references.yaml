# From the repository's root: shaping-lab -m study=examples/tuning/references.yaml
question: What does a sound reward, fixed before any search, reach on the searches' fresh seeds?
common: seed=range(1000,1005) audit.enabled=false label=reference
variants:
  - config=examples/tuning/mountaincar.yaml shaping=energy
  - config=examples/tuning/lander.yaml shaping=builtin
  - config=examples/tuning/pendulum.yaml shaping=alive
