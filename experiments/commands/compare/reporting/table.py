"""The cells of the table, as the terminal and the page both show them."""

from typing import NamedTuple

from experiments.commands.compare import text
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group, Kept, Task

NOTHING = "–"


class Row(NamedTuple):
    group: Group
    context: str  # the budget, the discount and the baseline, where they are not the same for the whole table
    iqm: str
    interval: str
    time: str
    reached: str
    improvement: str
    answer: str
    verdict: str
    limits: list[tuple[str, bool]]  # each in words, and whether it is met
    warnings: list[str]  # what may have moved this row


def rows(task: Task) -> list[Row]:
    unshaped = [show(group.settings.get("agent.name")) for group in task.groups if not group.shaped]
    several_baselines = len(unshaped) > len(set(unshaped))
    several_budgets = len(_budgets(task)) > 1
    table = []
    for group in task.groups:
        context = [_budget(group)] if several_budgets else []
        if task.shared("gamma") is None and "gamma=" not in group.label:
            context.append(f"gamma {show(group.settings.get('gamma'))}")
        context += [f"against {group.baseline.label}"] if group.baseline and several_baselines else []
        table.append(
            Row(
                group,
                context=", ".join(context),
                iqm=NOTHING if group.iqm is None else text.number(group.iqm),
                interval=text.interval(group.interval),
                time=NOTHING if group.median_time is None else _time(group.median_time),
                reached=f"{group.reached} of {len(group.times)}" if group.times else "",
                improvement=NOTHING if group.improvement is None else f"{group.improvement:.2f}",
                answer=group.answer or NOTHING,
                verdict=text.one_line(group.verdict or NOTHING),
                limits=[(_limit(name, kept, group.n), kept.met) for name, kept in group.limits.items()],
                warnings=_warnings(group),
            )
        )
    return table


def caption(task: Task) -> str:
    """What all rows share."""
    facts = [] if task.shared("gamma") is None else [f"gamma {show(task.shared('gamma'))}"]
    if "env.time_limit" in task.settings:
        facts.append(f"time limit: {show(task.settings['env.time_limit'])}")
    for shared in {show(group.settings.get("agent.name")) for group in task.groups}, _budgets(task):
        facts += shared if len(shared) == 1 else []
    return " · ".join(facts)


def _limit(name: str, kept: Kept, n: int) -> str:
    value, state = NOTHING if kept.value is None else f"{kept.value:.3g}", "met" if kept.met else "NOT met"
    return (
        f"{text.one_line(name)} {value}: {state} ({kept.seeds_met} of {n} seeds), multiplier {kept.price:.3g}"
    )


def _warnings(group: Group) -> list[str]:
    counts = {
        "failed": group.failed,
        "unfinished": group.unfinished,
        "stopped early": sum(run.stopped_early is not None for run in group.runs),
        "damaged": len(group.damaged),
        "unscored": group.unscored,
        "cut short": sum(run.cut_episodes > 0 for run in group.runs),
        "on seen levels": sum(bool(run.result.eval_levels_trained_on) for run in group.runs),
    }
    return [f"{n} {what}" for what, n in counts.items() if n]


def _time(median: float) -> str:
    return "not reached" if median == float("inf") else text.steps(median)


def _budget(group: Group) -> str:
    steps = group.settings.get("steps")
    return f"{text.steps(steps) if isinstance(steps, int) else show(steps)} steps"


def _budgets(task: Task) -> set[str]:
    return {_budget(group) for group in task.groups}
