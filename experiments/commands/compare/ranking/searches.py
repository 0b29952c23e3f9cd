"""What a folder that `tune` wrote says: its trials in order, and the winner on fresh seeds."""

import re
from collections.abc import Sequence

from experiments.commands.compare import text
from experiments.commands.compare.ranking.model import Search, Task
from experiments.commands.compare.reading.runs import FoundSearch


def searches_in(task: Task, folders: Sequence[FoundSearch]) -> list[Search]:
    searches = [Search(found, {}, [], []) for found in folders]
    for search in searches:
        for group in task.groups:
            runs = {run.folder.parent: run for run in group.runs}
            if trial := runs.get(search.found.folder / "trials"):
                if number := re.fullmatch(r"trial (\d+)", str(trial.config.label)):
                    search.trials[int(number[1])] = group
            elif search.found.folder / "fresh" in runs:
                search.fresh.append(group)
            elif any(folder.parent == search.found.folder for folder in runs):
                search.others.append(group)
    return [search for search in searches if search.trials or search.fresh]


def answer(search: Search) -> str:
    outcome, trials = search.found.outcome, text.count(len(search.trials), "trial")
    if outcome is None or outcome.picked_on is None:
        return (
            f"The search is unfinished: it has begun {trials}, which are no sweep, and names no winner yet."
        )
    score = "mean base return over training" if outcome.objective == "auc" else "score"
    picked = (
        f"Of {trials}, trial {outcome.trial} was picked on a {score} of {text.number(outcome.picked_on)}."
    )
    fresh = outcome.fresh
    if fresh.mean is None:
        return f"{picked} It has no result on fresh seeds."
    seeds = text.count(len(fresh.seeds), "fresh seed") + (f" ({fresh.failed} failed)" if fresh.failed else "")
    return f"{picked} On {seeds} its mean is {text.number(fresh.mean)}, which is the figure to report."
