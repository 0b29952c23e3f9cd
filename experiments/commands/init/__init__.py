"""The `init` verb: a starter file for a simulator."""
