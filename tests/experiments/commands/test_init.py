"""The file that `init` writes is the simulator's own reward."""

import re

import numpy as np
import pytest

from experiments.commands.init.formula import formula_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quirks")]


def test_a_reward_that_random_play_never_meets_is_kept(run):
    file = run("init env=gym env.id=quirks.py:Jackpot").folder
    scores = run(f"evaluate quirks.py:follow config={file}").json("evaluation.json")
    assert scores["terms/the_rest"] == pytest.approx(100)
    in_all = scores["terms/hit"] + scores["terms/fee"] + scores["terms/the_rest"]
    assert in_all == pytest.approx(scores["base_return"])


def test_random_actions_do_not_share_the_simulators_random_numbers(run):
    text = run("init env=gym env.id=quirks.py:Dice").folder.read_text()
    assert float(re.search(r"reward_hit.*# (.*)", text)[1]) == pytest.approx(0.02, abs=0.01)


def test_a_rest_of_0_does_not_keep_the_audit_from_an_answer(run):
    file = run("init env=gym env.id=quirks.py:Quiz env.objective=info.reward_hit").folder
    assert (
        run(f"audit config={file} audit.search_steps=60000").json("audit.json")["answer"]
        == "no_exploit_found"
    )


def test_a_mean_over_all_envs_is_no_term(run):
    line = "env=batched env.make=quirks.py:Fleet n_envs=8"
    done = run(f"init {line}")
    assert "info.log.reward_push" in done.out.partition("Left out")[2]
    assert "fn: info.log" not in done.folder.read_text()
    assert "one number for all envs" in run(f"{line} reward.terms=info.log.reward_*", status=2).err


def test_a_key_that_repeats_the_reward_is_taken_only_if_nothing_else_explains_it():
    first, second, noise = np.random.default_rng(0).normal(size=(3, 200))
    reward = first + second
    assert formula_of({"total": reward, "x": noise}, reward).factors == {"total": 1}
    assert formula_of({"total": reward, "a": first, "b": second}, reward).factors == {"a": 1, "b": 1}
