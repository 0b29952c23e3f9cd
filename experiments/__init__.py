"""The runner: settings, tasks, training, sweeps and reports, behind the command line and five functions.

Those are imported on first use, so that `--help` is quick.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"api": ["Run", "load_agent", "load_runs", "make_env", "sweep", "train"]}
)
