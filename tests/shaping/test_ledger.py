"""Logged means are unbiased, however long episodes are."""

import numpy as np
import pytest

from shaping.reward.ledger import Ledger


@pytest.mark.parametrize(("n_envs", "steps_a_line"), [(4000, 7), (4000, 60), (500, 400)])
def test_short_episodes_get_no_extra_weight(n_envs, steps_a_line):
    """Three in ten succeed on their second step. The others fail on their hundredth."""
    rng, ledger, lines = np.random.default_rng(0), Ledger([], [], n_envs, 1.0, 1.0), []
    lengths, clock = np.where(rng.random(n_envs) < 0.3, 2, 100), np.zeros(n_envs, int)
    for step in range(1, 801):
        clock += 1
        ended = clock == lengths
        ledger.add(np.array([ended & (lengths == 2)], float))
        ledger.close(ended)
        ledger.begin(ended)
        clock[ended], lengths[ended] = 0, np.where(rng.random(ended.sum()) < 0.3, 2, 100)
        if step % steps_a_line == 0:
            lines.append(ledger.pop())
    means = [line["train/base_return"] for line in lines if "train/base_return" in line]
    assert len(means) >= 2
    assert means == pytest.approx([0.3] * len(means), abs=0.03)
