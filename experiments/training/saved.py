"""A trained run, opened again."""

import copy
import pickle
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from gymnasium.spaces import flatdim
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from experiments.display import say
from experiments.envs.catalog import build_task
from experiments.errors import BadInput
from experiments.settings.files import read_mapping
from experiments.settings.roles import absent_values, role_of
from experiments.settings.schema import Settings, checked
from experiments.settings.sources import changed_modules, source_hashes
from experiments.settings.tree import assign
from experiments.settings.unread import warn_of_unread
from experiments.storage.run_folder import FORMAT, read_result
from experiments.training.agent import choose_device, load_agent
from experiments.training.player import Player
from experiments.training.wrappers import one_frame


class SavedRun:
    """`changes` are settings to play it under. The folder is never altered."""

    def __init__(self, folder: Path, changes: Mapping[str, Any] | None = None) -> None:
        for name in ("config.yaml", "model.zip"):
            if not (folder / name).is_file():
                raise BadInput(
                    f"{folder} has no {name}. Name one run's folder, as printed at the end of the run"
                )
        self.folder, self.result, changes = folder, read_result(folder), changes or {}
        if self.result.get("format", FORMAT) != FORMAT:
            raise BadInput(
                f"{folder} has format {self.result['format']}, and this version reads format {FORMAT}"
            )
        self.config: dict[str, Any] = read_mapping(folder / "config.yaml", "RUN") | {
            "out": "runs",
            "device": "auto",
        }
        for key in changes.keys() & absent_values().keys():
            section, _, name = key.rpartition(".")
            (self.config[section] if section else self.config).setdefault(
                name, copy.copy(absent_values()[key])
            )
        for key, value in changes.items():
            if not role_of(key).evaluate:
                raise BadInput(
                    f"{key} cannot change for a trained run. Choices: eval.*, env.*, seed, device, out"
                )
            assign(self.config, key, value)
        warn_of_unread(self.config, changes)
        self.settings = checked(Settings, self.config)
        self.task = build_task(self.settings)
        stored = self.result.get("sources", {})
        for key, digest in source_hashes(self.config).items():
            if key.startswith("env.") and key not in changes and digest != stored.get(key):
                say(
                    f"Warning: the file that {key} names has changed since training, so this is another task."
                )
        if edited := changed_modules(self.result.get("modules", {})):
            say(f"Warning: {', '.join(edited)} changed since training, so this may be another task.")

    @cached_property
    def _spaces(self) -> tuple[Any, Any]:
        with closing(self.task.simulator()) as env:
            return env.observation_space, env.action_space

    @cached_property
    def agent(self) -> tuple[BaseAlgorithm, VecNormalize | None]:
        settings, (observed, actions) = self.settings, self._spaces
        frame = one_frame(self.task, observed)
        # The device that trained, if it is here: another would round, and so play, differently.
        trained_on = self.result.get("device", "cpu") if torch.cuda.is_available() else "cpu"
        device = trained_on if settings.device == "auto" else choose_device(settings, frame)
        try:
            model = load_agent(settings, self.folder / "model.zip", None, device)
            normalizer = settings.env.normalize_obs and pickle.loads(
                (self.folder / "normalizer.pkl").read_bytes()
            )
        except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
            raise BadInput(f"{self.folder} cannot be loaded: {error}") from None
        trained = model.observation_space, model.action_space
        sizes = [settings.env.frame_stack * flatdim(frame), flatdim(actions)]
        if list(map(flatdim, trained)) != sizes or type(trained[1]) is not type(actions):
            raise BadInput(
                f"the agent observes and acts in {trained}, and these settings give {frame, actions}"
            )
        return model, normalizer or None

    def player(self) -> Player:
        """A function from a batch of the task's observations to actions, for one episode in each row."""
        return Player(*self.agent, self.task, self._spaces[0], self.settings.eval.deterministic)
