import math
import subprocess
import sys

import numpy as np
import pytest

from experiments.commands.compare import statistics


def test_iqm_drops_a_quarter_at_each_end():
    assert statistics.iqm([100, 1, 2, 3, 4, 5, 6, -100]) == 3.5
    assert statistics.iqm([1, 2, 6]) == 3


def test_interval_of_a_coin():
    # The IQM of a resample of ten 0s and ten 1s is (ones - 5) / 10, and 95% of resamples have 6 to 14 ones.
    assert statistics.interval([0, 1] * 10) == pytest.approx((0.1, 0.9))


def test_interval_ignores_order_and_needs_two_values():
    values = np.random.default_rng(0).normal(size=9)
    assert statistics.interval(values) == statistics.interval(values[::-1])
    assert statistics.interval([2, 2, 2]) == (2, 2)
    assert statistics.interval([2]) is None


def test_ties_count_half_in_the_probability_of_improvement():
    assert statistics.probability_of_improvement([1, 2, 3], [2, 2]) == 0.5
    assert statistics.probability_of_improvement([2, 3], [1, 2]) == 3.5 / 4


def test_p_values_are_exact_with_ties_and_censoring():
    assert statistics.p_value([1, 2, 3, 4, 5], [math.inf] * 5) == pytest.approx(2 / 252)
    assert statistics.p_value([1, 1, 1, 1, 0, 0], [0] * 6) == pytest.approx(2 * 15 / 495)  # Fisher's test
    assert statistics.p_value([1] * 5, [1] * 5) == 1


def test_comparing_imports_no_learner(lab):
    lab.run()
    script = (
        "import sys, pathlib, experiments.commands.compare.statistics\n"
        "assert 'vl_convert' not in sys.modules\n"
        "from experiments.commands.compare import compare\n"
        "compare([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[2]), figures=False)\n"
        "assert not {'torch', 'stable_baselines3', 'wandb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, lab.runs, lab.out], check=True)
