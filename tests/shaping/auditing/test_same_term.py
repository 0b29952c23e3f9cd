"""The audited term is the term that trains."""

import importlib.util
import sys

import gymnasium as gym
import numpy as np
import pytest
from line import Walk

from shaping import audit

KEEPERS = """
import helper
from shaping import Bonus
calls = []

def in_a_global(step):
    calls.append(1)
    return step.action * len(calls)

def in_another_module(step):
    helper.calls += 1
    return step.action * helper.count()

class OnItsClass(Bonus):
    seen = []

    def __init__(self):
        super().__init__()

    def signal(self, step):
        self.seen.append(1)
        calls.append(1)
        return step.action * len(self.seen)
"""


def load(name, file, text, monkeypatch):
    file.write_text(text)
    spec = importlib.util.spec_from_file_location(name, file)
    monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("package", ["mine", "experiments.terms"])
def test_the_audit_leaves_a_terms_state_alone_wherever_it_is_kept(tmp_path, monkeypatch, package):
    helper = load("helper", tmp_path / "helper.py", "calls = 0\ndef count(): return calls", monkeypatch)
    mine = load(package, tmp_path / "terms.py", KEEPERS, monkeypatch)
    for term in (mine.in_a_global, mine.in_another_module, mine.OnItsClass()):
        assert audit(term, Walk(), 0.9).verdict == "no_guarantee"
    assert (mine.calls, helper.calls, mine.OnItsClass.seen) == ([], 0, [])


@pytest.mark.parametrize("holding", ["view", "data"])
def test_a_term_that_holds_the_simulators_state_is_not_judged_on_a_snapshot(holding):
    env = gym.make("InvertedPendulum-v5")
    data, qvel, calls = env.unwrapped.data, env.unwrapped.data.qvel, []
    terms = {
        "view": lambda step: calls.append(1) or np.full(len(step.action), qvel[0]),
        "data": lambda step: np.full(len(step.action), data.qvel[0]),
    }
    assert "reads the live environment" in audit(terms[holding], env, 0.9).summary
    assert not calls


class Reusing(Walk):
    def step(self, action):
        *outcome, info = super().step(action)
        vars(self).setdefault("after", [0])[0] = self.x
        return *outcome, info | {"after": self.after}


def test_a_list_that_info_reuses_refutes_no_potential():
    def difference(step):
        return 0.9 * step.info["after"][:, 0] * ~step.terminated - step.obs[:, 0]

    assert audit(difference, Reusing(), 0.9).verdict == "not_refuted"
