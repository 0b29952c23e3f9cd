"""For tests of several processes. One that is forked from a sweep's server need not import torch again."""

import multiprocessing
import os
import sys
import time
from pathlib import Path

from experiments import cli
from experiments.commands.sweep import launch, local


def command(line):
    """Runs a command whose jobs are forked from this process, and writes its output to a file."""
    local.FORKING, launch.start_server = multiprocessing.get_context("fork"), lambda env: None
    with Path(f"output-{os.getpid()}").open("w") as file:
        os.dup2(file.fileno(), 1)
    sys.exit(cli.run(line.split()))


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
