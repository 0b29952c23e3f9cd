"""A trained run, opened again."""

import pickle
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from gymnasium.spaces import flatdim
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from experiments.display import warn
from experiments.envs.actions import Actions
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.settings import fingerprints
from experiments.settings.composing import Composer
from experiments.settings.fingerprints import changed_files, changed_variables
from experiments.settings.overrides import key_of
from experiments.settings.roles import role_of
from experiments.settings.schema import Settings, checked
from experiments.settings.stored import read_record, read_stored, working_folder
from experiments.storage.run_folder import FORMAT
from experiments.training.agent import load_agent
from experiments.training.device import choose_device
from experiments.training.frames import Frames
from experiments.training.terms import reward_spec
from experiments.training.trained_policy import TrainedPolicy
from experiments.training.trained_state import load_terms
from shaping import Context, Term
from shaping.randomness import private_randomness
from shaping.reward.manager import RewardManager


class SavedRun:
    """`overrides` are settings to play it under. The folder is never altered."""

    def __init__(self, folder: Path, overrides: Sequence[str] = ()) -> None:
        for name in ("config.yaml", "model.zip"):
            if not (folder / name).is_file():
                raise BadInput(
                    f"{folder} has no {name}. Name one run's folder, as printed at the end of the run"
                )
        self.folder, self.result = folder, read_record(folder)
        if self.result.get("format", FORMAT) != FORMAT:
            raise BadInput(
                f"{folder} has format {self.result['format']}, and this version reads format {FORMAT}"
            )
        for key in map(key_of, overrides):
            if key in ("env", "env.name") or not role_of(key).evaluate:
                raise BadInput(
                    f"{key} cannot change for a trained run. Choices: eval.*, env.*, seed, device, out"
                )
        stored = read_stored(folder / "config.yaml")
        self.config = Composer(stored)(["out=runs", "device=auto", *overrides]).config
        self.settings = checked(Settings, self.config)
        self.changed = [
            *changed_files(stored, self.result, working_folder(folder)),
            *(f"the environment variable {name}" for name in changed_variables(self.result, {})),
        ]
        """The user's files and variables that are not as they were in training."""
        fingerprints.begin()
        self.task = build_task(self.settings)

    def refuse_to_write_inside(self) -> None:
        if Path(out := self.settings.out).expanduser().resolve().is_relative_to(self.folder.resolve()):
            raise BadInput(f"out={out} is inside the run, which is never altered: choose another folder")

    @cached_property
    def spaces(self) -> tuple[Any, Any]:
        with closing(self.task.simulator()) as env:
            return env.observation_space, env.action_space

    @cached_property
    def agent(self) -> tuple[BaseAlgorithm, VecNormalize | None]:
        settings, (observed, actions) = self.settings, self.spaces
        frame, actions = (
            Frames(self.task, observed, actions).space,
            Actions(actions, settings.env.rescale_actions).space,
        )
        # The device that trained, if it is here: another would round, and so play, differently.
        trained_on = self.result.get("device", "cpu") if torch.cuda.is_available() else "cpu"
        device = trained_on if settings.device == "auto" else choose_device(settings, frame)
        try:
            model = load_agent(settings, self.task, self.folder / "model.zip", None, device)
            normalizer = settings.env.normalize_obs and pickle.loads(
                (self.folder / "normalizer.pkl").read_bytes()
            )
        except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
            raise BadInput(f"{self.folder} cannot be loaded: {error}") from None
        trained = model.observation_space, model.action_space
        sizes = [flatdim(frame), flatdim(actions)]
        if list(map(flatdim, trained)) != sizes or type(trained[1]) is not type(actions):
            raise BadInput(
                f"the agent observes and acts in {trained}, and these settings give {frame, actions}"
            )
        return model, normalizer or None

    @cached_property
    def trained_terms(self) -> dict[str, Term]:
        """Empty if they cannot be had. The agent is scored without them."""
        settings, task = self.settings, self.task
        context = Context(settings.n_envs, settings.gamma, *self.spaces, task.horizon, task.view)
        try:
            with private_randomness(0):
                return load_terms(
                    self.folder, RewardManager(reward_spec(settings, task), context, settings.seed).terms
                )
        except Exception as error:
            warn(f"the trained terms cannot be loaded: {error}")
            return {}

    def policy(self) -> TrainedPolicy:
        """A function from a batch of the task's observations to actions, for one episode in each row."""
        return TrainedPolicy(*self.agent, self.task, *self.spaces, self.settings.eval.deterministic)
