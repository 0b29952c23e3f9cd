"""The symptom of reward hacking in a run's curves: the shaped return rises, and the base return does not."""

import numpy as np

from experiments.commands.compare.reading.metric import BASE_RETURN
from experiments.commands.compare.reading.runs import TRAIN_BASE, TRAIN_EPISODES, TRAIN_SHAPED, Run
from shaping.step import Floats

_STRETCHES = 10
_SHAPED_ERRORS, _BASE_ERRORS = 3, 2  # The bar is higher for the shaped return, to keep false alarms rare.


def looks_hacked(run: Run) -> bool:
    """A lasting rise of the base return, in training or in evaluation, clears the run."""
    if "hacked" not in run.derived:
        run.derived["hacked"] = _shows_the_symptom(run)
    return bool(run.derived["hacked"])


def _shows_the_symptom(run: Run) -> bool:
    base, shaped = run.curves.get(TRAIN_BASE), run.curves.get(TRAIN_SHAPED)
    if base is None or shaped is None or not np.array_equal(base.steps, shaped.steps):
        return False
    counted = run.curves.get(TRAIN_EPISODES)
    episodes = np.maximum(np.interp(base.steps, *counted), 1) if counted else np.ones(len(base.steps))
    num_envs = getattr(run.config, "n_envs", 1)
    starts = _stretches(base.steps, episodes, num_envs if counted and isinstance(num_envs, int) else 1)
    return (
        len(starts) > 1
        and _rose_in_training(shaped.values, episodes, starts, _SHAPED_ERRORS)
        and not _rose_in_training(base.values, episodes, starts, _BASE_ERRORS)
        and not _rose_in_evaluation(run)
    )


def _stretches(steps: Floats, episodes: Floats, num_envs: int) -> list[int]:
    """Where each stretch of the log begins. One spans a tenth of the steps, and an episode for each env.

    Each line is a mean over every env's latest episodes, so only a whole round of them is a new sample.
    """
    starts, began, ended = [0], 0.0, 0.0
    for row, (step, count) in enumerate(zip(steps, episodes, strict=True)):
        ended += count
        if ended >= num_envs and step - began >= steps[-1] / _STRETCHES:
            starts.append(row + 1)
            began, ended = step, 0.0
    # What is left over joins the last whole stretch, unless that is also the first.
    return starts[:-1] if len(starts) > 2 or starts[-1] == len(steps) else starts


def _rose_in_training(returns: Floats, episodes: Floats, starts: list[int], errors: float) -> bool:
    """The noise is measured between neighbouring lines, so that a trend does not count as noise."""
    sizes = np.add.reduceat(episodes, starts)
    means = np.add.reduceat(returns * episodes, starts) / sizes
    variance = np.mean(np.diff(returns) ** 2 / (1 / episodes[1:] + 1 / episodes[:-1]))
    return _lasting_rise(means, errors * np.sqrt(variance * (1 / sizes[0] + 1 / sizes[-1])))


def _rose_in_evaluation(run: Run) -> bool:
    returns = run.result.eval.returns if run.result.eval else []
    error = float(np.std(returns) * np.sqrt(2 / len(returns))) if returns else 0.0
    return _lasting_rise(run.curves[BASE_RETURN.logged].values, _BASE_ERRORS * error)


def _lasting_rise(values: Floats, noise: float) -> bool:
    """The last value lies clearly above the first, and keeps over half of the greatest gain."""
    gain = values[-1] - values[0]
    return bool(gain > max(noise, (values.max() - values[0]) / 2) + 1e-6 * np.abs(values).max())
