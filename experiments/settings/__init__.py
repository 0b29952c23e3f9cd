"""What a user may set, and how files and the command line become one checked whole."""

from experiments.settings.schema import Env

__all__ = ["Env"]  # Checkpoints of format 1 pickle it under this name.
