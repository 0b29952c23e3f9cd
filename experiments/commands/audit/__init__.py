"""The `audit` command."""

from experiments.commands.audit.command import main

__all__ = ["main"]
