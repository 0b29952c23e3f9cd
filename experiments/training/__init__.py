"""Building one run from its settings, and training it."""
