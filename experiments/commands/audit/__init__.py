"""The `audit` verb."""

from experiments.commands.audit.verb import main

__all__ = ["main"]
