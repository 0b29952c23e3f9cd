"""All that is ranked, once. Every output shows this."""

from dataclasses import dataclass
from typing import Self

from experiments.commands.compare.ranking.across import Across, across_tasks
from experiments.commands.compare.ranking.baselines import compare_with_baselines
from experiments.commands.compare.ranking.groups import group_runs
from experiments.commands.compare.ranking.model import Task
from experiments.commands.compare.ranking.progress import Progress, progress_of
from experiments.commands.compare.reading.metric import Metric
from experiments.commands.compare.reading.runs import Found, Problem


@dataclass
class Comparison:
    metric: Metric
    tasks: list[Task]
    across: Across | None
    progress: Progress
    problems: list[Problem]

    @classmethod
    def of(cls, found: Found, metric: Metric, threshold: float | None, baseline: str) -> Self:
        tasks = group_runs(found, metric, threshold)
        compare_with_baselines(tasks, baseline)
        return cls(metric, tasks, across_tasks(tasks), progress_of(tasks), found.problems)
