"""Unfold a task over the states of a term, so that a term which reads history can be solved too."""

import copy
import hashlib
from collections import deque
from dataclasses import replace

import cloudpickle
import numpy as np

from shaping.auditing.blackbox import BlackBox, Trial
from shaping.auditing.tabulate import ShapingTable, transitions
from shaping.exact.mdp import FiniteMDP, TooLarge
from shaping.randomness import random_state
from shaping.step import take


def unfold(box: BlackBox, mdp: FiniteMDP, max_calls: int) -> tuple[FiniteMDP, ShapingTable]:
    """An MDP over pairs of a state and the term's memory, for one episode of a term that starts fresh."""
    numbers: dict[tuple[int, bytes], int] = {}
    waiting: deque[tuple[int, int, Trial]] = deque()

    def number(state: int, terms: Trial, ended: bool) -> int:
        key = state, b"" if ended else _fingerprint(terms.manager.terms)
        if key not in numbers:
            numbers[key] = len(numbers)
            if not ended:
                waiting.append((numbers[key], state, terms))
        return numbers[key]

    for state in np.flatnonzero(mdp.start).tolist():
        terms = box.fresh(1)
        terms.reset(take(mdp.observations, [state]), np.ones(1, bool))
        number(state, terms, False)
    randomness = _fingerprint(random_state()[:2]), random_state()[2].tolist()
    rows: list[tuple[float, ...]] = []
    rewards: list[float] = []
    nonzero: set[str] = set()
    while waiting:
        node, state, before = waiting.popleft()
        for row in range(mdp.offsets[state * mdp.n_actions], mdp.offsets[(state + 1) * mdp.n_actions]):
            if len(rows) == max_calls:
                raise TooLarge(f"its histories on {mdp.name} need more than {max_calls:,} calls")
            terms = copy.deepcopy(before)
            step = transitions(mdp, np.array([row]), mdp.reward[[row]], mdp.terminated[[row]])
            rewards.append(terms(step)[0])
            nonzero |= terms.nonzero
            after = number(mdp.next_state[row], terms, mdp.terminated[row])
            rows.append(
                (node, step.action[0], mdp.probability[row], after, mdp.reward[row], mdp.terminated[row])
            )
    if randomness != (_fingerprint(random_state()[:2]), random_state()[2].tolist()):
        raise TooLarge("it draws at random, so its histories cannot be listed")

    start = np.pad(mdp.start[mdp.start > 0], (0, len(numbers) - int(np.count_nonzero(mdp.start))))
    names = [mdp.state_names[state] if mdp.state_names else f"state {state}" for state, _ in numbers]
    unfolded = FiniteMDP.from_rows(rows, start, mdp.n_actions, None)
    unfolded = replace(
        unfolded,
        name=f"all histories of {mdp.name}",
        observations=take(mdp.observations, [state for state, _ in numbers]),
        observation_space=mdp.observation_space,
        state_names=names,
        action_names=mdp.action_names,
    )
    silent = tuple(name for name in box.names if name not in nonzero)
    return unfolded, ShapingTable(
        np.array(rewards), np.array(rewards), np.zeros(0, int), np.zeros((1, 0)), silent
    )


def _fingerprint(value: object) -> bytes:
    return hashlib.blake2b(cloudpickle.dumps(value), digest_size=16).digest()
