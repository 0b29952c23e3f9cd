"""The whole reward: its specification, its weights, and the manager that computes it on each step."""
