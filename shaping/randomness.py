"""Keep probes and evaluations from moving the global random generators that training draws from."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def _torch() -> Any:
    """None in a process that has not loaded it, as a simulator's worker need not."""
    return sys.modules.get("torch")


def random_state() -> tuple[Any, Any, Any, Any]:
    """The state of the global generators of Python, NumPy and torch."""
    torch = _torch()
    cuda = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else []
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state(), cuda


def restore_random_state(state: tuple[Any, Any, Any, Any]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    if state[2] is not None:
        (torch := _torch()).set_rng_state(state[2])
        if torch.cuda.is_initialized():
            torch.cuda.set_rng_state_all(state[3][: torch.cuda.device_count()])


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := _torch():
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)


@contextmanager
def private_randomness(seed: int) -> Iterator[None]:
    """Seed the global generators for the block, and put them back afterwards."""
    before = random_state()
    seed_globals(seed)
    try:
        yield
    finally:
        restore_random_state(before)
