"""The `init` command: a starter file for a simulator."""
