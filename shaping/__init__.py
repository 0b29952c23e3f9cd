"""Reward shaping for Stable-Baselines3 and Gymnasium. The names in `__all__` are the public library.

Each is imported on first use, so that a script which only writes a term loads neither torch nor Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
