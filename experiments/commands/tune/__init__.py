"""Search settings with Optuna, on the base reward only."""
