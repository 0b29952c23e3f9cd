"""Intrinsic motivation: bonuses computed from the history of training."""
