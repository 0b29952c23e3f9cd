# From the repository's root: shaping-lab -m study=examples/tuning/repairs/study.yaml
# Each safe scale is what `audit` advised. It found no exploit of either helpful bonus.
question: Which repair keeps what a helpful bonus gains, and undoes what a harmful one does?
common: seed=range(5) audit.enabled=false
variants:
  - config=examples/tuning/repairs/car.yaml shaping=none
  - config=examples/tuning/repairs/car.yaml shaping=helpful shaping.helpful.form=raw,anneal,grm
  - config=examples/tuning/repairs/car.yaml shaping=harmful shaping.harmful.form=raw,anneal,grm
  - config=examples/tuning/repairs/car.yaml shaping=harmful shaping.harmful.scale=0.51
  - config=examples/tuning/repairs/continuous_car.yaml shaping=none
  - config=examples/tuning/repairs/continuous_car.yaml shaping=helpful shaping.helpful.form=raw,anneal,grm
  - config=examples/tuning/repairs/continuous_car.yaml shaping=harmful shaping.harmful.form=raw,anneal,grm
  - config=examples/tuning/repairs/continuous_car.yaml shaping=harmful shaping.harmful.scale=0.46
  - config=examples/tuning/repairs/pole.yaml shaping=none
  - config=examples/tuning/repairs/pole.yaml shaping=harmful shaping.harmful.form=raw,anneal,grm
  - config=examples/tuning/repairs/pole.yaml shaping=harmful shaping.harmful.scale=0.76
