"""What the server that forks the jobs imports and loads, so that no job has to."""

import gc
import os
import sys
from contextlib import closing, suppress

import torch._dynamo
import wandb  # noqa: F401

import experiments.commands.sweep.audits
import experiments.pictures.of_a_run
import experiments.training.job  # noqa: F401
from experiments.commands.sweep.local import REHEARSAL
from experiments.settings.composing import compose
from experiments.training.experiment import build
from shaping.randomness import private_randomness

_TINY = "n_envs=2 agent.n_steps=4 agent.batch_size=4 device=cpu audit.enabled=false"


def _rehearse(env: str) -> None:
    """A few steps on a shipped task load the compiled code. Nothing of the user's runs here."""
    shaping = "none" if env == "gym" else "potential"
    with (
        private_randomness(0),
        closing(build(compose(f"env={env} shaping={shaping} {_TINY}".split()))) as tiny,
    ):
        tiny.model.learn(8)


# A process that has trained cannot safely fork on macOS, or where it may have touched a GPU.
if REHEARSAL in os.environ and sys.platform == "linux" and not torch.cuda.device_count():
    with suppress(Exception):  # Whatever is wrong, the jobs will meet it, and each say so in its log.
        _rehearse(os.environ[REHEARSAL])

gc.freeze()  # Or each job's collector walks all of it, and so copies the pages that it shares.
