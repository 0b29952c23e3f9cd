# `make` is file.py:name of a function from num_envs and the kwargs to a gymnasium.vector.VectorEnv.
name: batched
make: ""
id: ${env.make}
