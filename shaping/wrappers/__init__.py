"""The wrappers that shape a Stable-Baselines3 or a Gymnasium vector env, and their callbacks."""
