"""The maps and the video that a finished run sends to W&B."""

import itertools
from contextlib import suppress
from pathlib import Path

import numpy as np

from experiments.display import say
from experiments.pictures.deadline import Deadline, OutOfTime
from experiments.pictures.first_episode import FirstEpisode
from experiments.pictures.maps import write_maps
from experiments.pictures.video import Camera
from experiments.training.experiment import Experiment
from shaping.randomness import private_randomness
from shaping.rollout import rollout
from shaping.step import take_step

_SHARE_OF_TRAINING = 0.08
_WORTH_TRYING, _OF_A_SINGLE_RUN = 0.5, 20.0  # Seconds.


def draw(experiment: Experiment, folder: Path, seconds: float, runs: int | None = None) -> None:
    """In a sweep it takes a share of the `seconds` of so many `runs`, and leaves out what takes longer."""
    allowed = (
        _SHARE_OF_TRAINING * seconds * runs if runs else max(_OF_A_SINGLE_RUN, _SHARE_OF_TRAINING * seconds)
    )
    if allowed < _WORTH_TRYING:
        return
    deadline, evaluator, trained = Deadline(allowed), experiment.evaluator, experiment.trained_terms
    policy, seeds = (
        evaluator.policy_of(experiment.model, experiment.normalizer),
        evaluator.seeds[: evaluator.num_envs],
    )
    try:
        with suppress(OutOfTime):
            write_maps(evaluator, policy, trained, folder, folder / "maps.png", deadline)
            first = FirstEpisode(evaluator, trained)
            with private_randomness(seeds[0]):
                for step, running in rollout(
                    evaluator.engine, policy(seeds), itertools.cycle(seeds), evaluator.cap
                ):
                    deadline.check()
                    if not running[0]:
                        break
                    first(take_step(step, np.zeros(1, int)))
            evaluator.close()  # There may be only one simulator.
            camera = Camera(evaluator.task, deadline)
            if (video := camera.video(first.episode, seeds[0])) and not video.is_blank:
                camera.write_gif({f"Seed {seeds[0]}": first.episode}, seeds[0], folder / "policy.gif")
    except Exception as error:
        say(f"The run has finished, but its pictures failed: {type(error).__name__}: {error}")
