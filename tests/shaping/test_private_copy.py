"""A copy of a function shares no state with it, and the global generators are put back."""

import random
from functools import partial

import numpy as np
import pytest
import torch

from shaping.randomness import private_randomness
from shaping.terms.private_copy import private_copy

COUNTERS = """
import numpy as np
seen, table, number = [], np.zeros(1), 0

class Tally:
    n = 0
tally = Tally()

def in_a_list():
    seen.append(1)
    return len(seen)

def in_an_array():
    table[0] += 1
    return table[0]

def in_a_global():
    global number
    number += 1
    return number

def in_an_object():
    tally.n += 1
    return tally.n

def in_a_default(calls=[]):
    calls.append(1)
    return len(calls)

def in_a_helper():
    return [in_a_list() for _ in range(1)][0]

def _closure():
    n = 0
    def count():
        nonlocal n
        n += 1
        return n
    return count
in_a_closure = _closure()
"""


def module():
    names = {"__name__": "mine"}
    exec(COUNTERS, names)
    return names


@pytest.mark.parametrize("name", [name for name in module() if name.startswith("in_")])
@pytest.mark.parametrize("wrap", [lambda function: function, partial])
def test_a_copy_goes_on_from_the_same_count_by_itself(name, wrap):
    original = wrap(module()[name])
    original()
    clone = private_copy(original, {})
    assert [clone(), clone(), original()] == [2, 3, 2]


def test_functions_that_shared_state_share_its_copy():
    names, memo = module(), {}
    first, second = (private_copy(names[name], memo) for name in ("in_a_list", "in_a_helper"))
    assert [first(), second(), names["in_a_list"]()] == [1, 2, 1]


def test_private_randomness_repeats_and_leaves_no_trace():
    def draw():
        return random.random(), np.random.random(), torch.rand(1).item()

    with private_randomness(0):
        undisturbed = [draw(), draw()]
    with private_randomness(0):
        first = draw()
        with private_randomness(1):
            other = draw()
        assert [first, draw()] == undisturbed
    assert not set(other) & set(first)
