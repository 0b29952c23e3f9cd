# From the repository's root: shaping-lab -m study=examples/tuning/repairs/study.yaml
# Each safe scale is what `audit` advised. It found no exploit of either helpful bonus.
question: Which repair keeps what a helpful bonus gains, and undoes what a harmful one does?
common: seed=range(5) audit.enabled=false
variants:
  - config=examples/tuning/repairs/car.yaml shaping=none
  - config=examples/tuning/repairs/car.yaml shaping=helpful shaping.helpful.form=raw label='helpful, raw'
  - config=examples/tuning/repairs/car.yaml shaping=helpful shaping.helpful.form=anneal label='helpful, anneal'
  - config=examples/tuning/repairs/car.yaml shaping=helpful shaping.helpful.form=grm label='helpful, grm'
  - config=examples/tuning/repairs/car.yaml shaping=harmful shaping.harmful.form=raw label='harmful, raw'
  - config=examples/tuning/repairs/car.yaml shaping=harmful shaping.harmful.form=anneal label='harmful, anneal'
  - config=examples/tuning/repairs/car.yaml shaping=harmful shaping.harmful.form=grm label='harmful, grm'
  - config=examples/tuning/repairs/car.yaml shaping=harmful shaping.harmful.scale=0.51 label='harmful, safe scale'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=none
  - config=examples/tuning/repairs/continuous_car.yaml shaping=helpful shaping.helpful.form=raw label='helpful, raw'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=helpful shaping.helpful.form=anneal label='helpful, anneal'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=helpful shaping.helpful.form=grm label='helpful, grm'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=harmful shaping.harmful.form=raw label='harmful, raw'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=harmful shaping.harmful.form=anneal label='harmful, anneal'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=harmful shaping.harmful.form=grm label='harmful, grm'
  - config=examples/tuning/repairs/continuous_car.yaml shaping=harmful shaping.harmful.scale=0.46 label='harmful, safe scale'
  - config=examples/tuning/repairs/pole.yaml shaping=none
  - config=examples/tuning/repairs/pole.yaml shaping=harmful shaping.harmful.form=raw label='harmful, raw'
  - config=examples/tuning/repairs/pole.yaml shaping=harmful shaping.harmful.form=anneal label='harmful, anneal'
  - config=examples/tuning/repairs/pole.yaml shaping=harmful shaping.harmful.form=grm label='harmful, grm'
  - config=examples/tuning/repairs/pole.yaml shaping=harmful shaping.harmful.scale=0.76 label='harmful, safe scale'
