"""The library's errors."""


class ShapingError(ValueError):
    """A term was set up wrongly, or returned something that cannot be a reward."""


class NotFinite(ShapingError):
    """A reward is NaN or infinite."""


class SimulatorFailed(RuntimeError):
    """A worker crashed, or an environment tried to end the process."""
