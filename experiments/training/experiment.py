"""Everything that one run needs, built and checked before any training."""

import io
from dataclasses import dataclass

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from threadpoolctl import threadpool_limits

from experiments.envs.catalog import build_task
from experiments.envs.task import Task
from experiments.settings.composing import Config
from experiments.settings.schema import Settings, checked
from experiments.training.agent import build_agent, checked_agent
from experiments.training.audit import audit_shaping
from experiments.training.evaluator import Evaluator
from experiments.training.terms import build_terms, try_terms
from experiments.training.wrappers import Stack, training_stack
from shaping import LearnedPotential
from shaping.auditing.report import Report
from shaping.randomness import private_randomness


@dataclass
class Experiment:
    settings: Settings
    task: Task
    stack: Stack
    model: BaseAlgorithm
    evaluator: Evaluator
    report: Report | None

    def connect(self) -> None:
        """Show the agent to the terms that read it."""
        for term in self.stack.shaped.terms.values():
            if isinstance(term, LearnedPotential):
                term.follow(self.model, self.settings.env.reward_scale)

    def model_bytes(self) -> bytes:
        file = io.BytesIO()
        self.model.save(file)
        return file.getvalue()

    def close(self) -> None:
        self.stack.outermost.close()
        self.evaluator.engine.close()


def one_thread() -> None:
    """Small networks gain nothing from more, and results then do not depend on the number of cores."""
    torch.set_num_threads(1)
    threadpool_limits(1)


def build(config: Config, resuming: bool = False) -> Experiment:
    one_thread()
    settings = checked(Settings, config)
    checked_agent(settings)
    task = build_task(settings)
    with private_randomness(settings.seed):  # A user's file may draw numbers as it loads.
        stack = training_stack(settings, task, build_terms(settings, task))
    model = build_agent(settings, stack.outermost, stack.device)
    evaluator = Evaluator(settings, task)
    try_terms(settings, task)
    report = audit_shaping(settings, task, full=False) if settings.audit.enabled else None
    experiment = Experiment(settings, task, stack, model, evaluator, report)
    experiment.connect()
    return experiment
