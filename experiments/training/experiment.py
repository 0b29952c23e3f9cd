"""Everything that one run needs, built and checked before any training."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from threadpoolctl import threadpool_limits

from experiments.display import working
from experiments.envs.catalog import build_task
from experiments.envs.contract import parts_of
from experiments.envs.task import Task
from experiments.errors import BadInput
from experiments.settings import fingerprints
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import Config
from experiments.storage.tensorboard_mirror import require_tensorboard
from experiments.training.agent import build_agent, checked_agent, fit_to_budget
from experiments.training.audit import audit_shaping
from experiments.training.device import naming_n_envs
from experiments.training.evaluator import Evaluator
from experiments.training.fitting import fitted
from experiments.training.positions import check_position
from experiments.training.transfer import start_from_source
from experiments.training.trial import try_functions
from experiments.training.wrappers import Stack, training_stack
from shaping import LearnedPotential, Term
from shaping.auditing.report import Report
from shaping.randomness import private_randomness


@dataclass
class Experiment:
    config: Config
    """With no `auto` left among the keys that are fitted to the task."""
    settings: Settings
    task: Task
    stack: Stack
    model: BaseAlgorithm
    evaluator: Evaluator
    report: Report | None

    def __post_init__(self) -> None:
        self.normalizer = self.stack.normalizer
        self.trained_terms: dict[str, Term] = self.stack.shaped.manager.terms

    def evaluate(self, final: bool = False) -> dict[str, Any]:
        if final and (whole := Evaluator(self.settings, self.task)).num_envs != self.evaluator.num_envs:
            self.evaluator.close()
            whole.watch, self.evaluator = self.evaluator.watch, whole
        return self.evaluator(self.model, self.normalizer, self.trained_terms)

    def connect(self) -> None:
        """Show the agent to the terms that read it."""
        stacked = self.stack.viewed.frames.repeated if self.settings.env.shows_the_past else None
        for term in self.stack.shaped.manager.terms.values():
            if isinstance(term, LearnedPotential):
                term.follow(self.model, self.settings.env.reward_scale, stacked)

    @property
    def shares_a_simulator(self) -> bool:
        """Whether an evaluation would disturb training's episodes."""
        return self.task.sharing == "machine"

    def model_bytes(self) -> bytes:
        file = io.BytesIO()
        self.model.save(file)
        return file.getvalue()

    def close(self) -> None:
        self.stack.outermost.close()
        self.evaluator.close()


def one_thread() -> None:
    """Small networks gain nothing from more, and results then do not depend on the number of cores."""
    torch.set_num_threads(1)
    threadpool_limits(1)


def quick_audit(settings: Settings, task: Task) -> Report:
    return audit_shaping(settings, task, full=False)


def build(
    config: Config, resuming: bool = False, audit: Callable[[Settings, Task], Report] = quick_audit
) -> Experiment:
    """Each check closes its instance of the simulator before training's are made."""
    one_thread()
    fingerprints.begin()
    settings = checked(Settings, config)
    checked_agent(settings)
    if settings.tensorboard:
        require_tensorboard()
    with working("Checking the task and the reward"):
        task = build_task(settings)
        settings = checked(Settings, config := fitted(config, task))
        task.settings = settings.env
        try_functions(settings, task)
        check_position(task)
        evaluator = Evaluator(settings, task, task.envs_to_evaluate(settings, final=False))
        report = audit(settings, task) if settings.audit.enabled else None
    if settings.eval.every and task.is_batched:  # If there can be no second instance, that shows now.
        _ = evaluator.engine
    with (
        private_randomness(settings.seed),
        naming_n_envs(settings, BadInput),
    ):  # A user's file may draw numbers as it loads.
        stack = training_stack(settings, task)
    try:
        if not resuming:
            _refuse_normalised_images(settings, stack)
        model = build_agent(settings, task, stack.outermost, stack.device)
        if not resuming:
            fit_to_budget(model, settings.steps)
        if settings.init_from and not resuming:
            start_from_source(config, model, stack)
    except BadInput:
        stack.outermost.close()
        evaluator.close()
        raise
    experiment = Experiment(config, settings, task, stack, model, evaluator, report)
    experiment.connect()
    return experiment


def _refuse_normalised_images(settings: Settings, stack: Stack) -> None:
    has_images = any(map(is_image_space, parts_of(stack.viewed.observation_space)))
    if has_images and settings.env.normalize_obs and not settings.agent.get("policy", "").startswith("Mlp"):
        raise BadInput(
            "env.normalize_obs=true would turn the images into plain numbers, with no convolutional network. "
            "Set it to false: the network scales images itself"
        )
