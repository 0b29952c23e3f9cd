"""The tables, as the terminal and the page both show them. Rows come in the order of the ranking."""

from typing import NamedTuple

from experiments.commands.compare import text
from experiments.commands.compare.ranking import progress, sweeps
from experiments.commands.compare.ranking.across import Across
from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group, Kept, Task

NOTHING = "–"


class Cell(NamedTuple):
    main: str
    below: str = ""
    tone: str = ""
    """`good`, `bad`, `mixed` or nothing."""


class Row(NamedTuple):
    label: str
    cells: list[Cell]
    remarks: tuple[Cell, ...] = ()
    """Lines under the label."""


class Table(NamedTuple):
    title: str
    headings: list[Cell]
    rows: list[Row]


_TONES = {
    "helped": "good",
    "safe": "good",
    "hurt": "bad",
    "exploit": "bad",
    "mixed": "mixed",
    "unknown": "mixed",
}


def ranking(task: Task) -> Table:
    baselines = {group.baseline.label for group in task.groups if group.baseline}
    rival = task.baseline if len(task.baseline) <= len("baseline") else "baseline"
    headings = [
        Cell("Variant"),
        Cell("Seeds"),
        Cell(task.metric.title, "IQM [95%]"),
        Cell("Steps to", "threshold" if task.threshold is None else f"{task.threshold:g}"),
        Cell("Effect", f"P(> {rival})"),
        Cell("Audit", "verdict"),
    ]
    rows = []
    for group in task.groups:
        time, effect = group.median_time, group.effect or NOTHING
        cells = [
            Cell(str(group.n)),
            Cell(NOTHING if group.iqm is None else text.number(group.iqm), text.interval(group.interval)),
            Cell(
                NOTHING if time is None else "not reached" if time == float("inf") else text.steps(time),
                f"{group.reached} of {len(group.times)}" if group.times else "",
            ),
            Cell(
                effect.replace("_", " "),
                "" if group.improvement is None else f"{group.improvement:.2f}",
                _TONES.get(effect, ""),
            ),
            Cell(
                (group.answer or NOTHING).replace("_", " "),
                text.one_line(group.verdict or ""),
                _TONES.get(group.answer or "", ""),
            ),
        ]
        rows.append(Row(group.label, cells, _remarks(task, group, len(baselines) > 1)))
    return Table("", headings, rows)


def so_far(task: Task) -> Table | None:
    if not (standings := progress.standings(task)):
        return None
    rows = [
        Row(
            row.group.label,
            [Cell(str(row.seeds)), Cell(text.number(row.value))],
            tuple(Cell(f"violates {text.one_line(name)}", tone="bad") for name in row.broken),
        )
        for row in standings.rows
    ]
    headings = [Cell("Variant"), Cell("Seeds there"), Cell(text.one_line(standings.logged), "IQM")]
    return Table(f"So far, at step {standings.step:,.0f}", headings, rows)


def settings(task: Task) -> list[Table]:
    """How much each swept setting matters, for each family in which several were."""
    headings = [
        Cell("Setting"),
        Cell("Share of", "the variance"),
        Cell("Range of IQMs", "if it alone changes"),
    ]
    tables = []
    for family, groups in sweeps.families(sweeps.swept_groups(task)).items():
        rows = [
            Row(
                text.one_line(key),
                [
                    Cell("confounded" if share is None else f"{share:.0%}"),
                    Cell(
                        NOTHING
                        if (spread := sweeps.range_alone(groups, key)) is None
                        else text.number(spread)
                    ),
                ],
            )
            for key, share in sweeps.importances(groups).items()
        ]
        tables += [Table(f"The settings of {family}", headings, rows)] if len(rows) > 1 else []
    return tables


def across_tasks(across: Across) -> Table:
    rows = [
        Row(
            entry.label,
            [Cell(text.number(entry.iqm), text.interval(entry.interval))],
            tuple(Cell(f"violates a constraint on {task}", tone="bad") for task in entry.broken_on),
        )
        for entry in across.entries
    ]
    return Table(
        f"Across {len(across.ranges)} tasks", [Cell("Variant"), Cell("Normalised score", "IQM [95%]")], rows
    )


def caption(task: Task) -> str:
    """What all rows share."""
    facts = [] if task.shared("gamma") is None else [f"gamma {show(task.shared('gamma'))}"]
    if "env.time_limit" in task.settings:
        facts.append(f"time limit: {show(task.settings['env.time_limit'])}")
    for shared in {show(group.settings.get("agent.name")) for group in task.groups}, _budgets(task):
        facts += shared if len(shared) == 1 else []
    return " · ".join(facts)


def _remarks(task: Task, group: Group, names_baseline: bool) -> tuple[Cell, ...]:
    context = [_budget(group)] if len(_budgets(task)) > 1 else []
    if task.shared("gamma") is None and "gamma=" not in group.label:
        context.append(f"gamma {show(group.settings.get('gamma'))}")
    context += [f"against {group.baseline.label}"] if group.baseline and names_baseline else []
    context += group.differences
    states = [run.state for run in group.runs if not run.stopped_early]
    context += [f"{states.count(state)} {state}" for state in ("running", "queued") if state in states]
    counts = {state: states.count(state) for state in ("failed", "dead", "interrupted")} | {
        "stopped early": len(group.runs) - len(states),
        "damaged": len(group.damaged),
        "unscored": group.unscored,
        "cut short": sum(run.cut_episodes > 0 for run in group.runs),
        "on seen levels": sum(bool(run.result.eval_levels_trained_on) for run in group.runs),
    }
    lines = [
        Cell(", ".join(context)),
        Cell(", ".join(f"{n} {what}" for what, n in counts.items() if n), tone="bad"),
        *(Cell(_limit(name, kept), tone="" if kept.met else "bad") for name, kept in group.limits.items()),
    ]
    return tuple(line for line in lines if line.main)


def _limit(name: str, kept: Kept) -> str:
    bounds = [
        f"{side} {bound:g}" for side, bound in (("min", kept.min), ("max", kept.max)) if bound is not None
    ]
    seeds = f"; violated by seed {', '.join(kept.seeds_violating)}" * bool(kept.seeds_violating)
    if kept.value is None:
        return f"{text.one_line(name)} NOT shown to be met: no seed could measure it ({', '.join(bounds)})"
    state = "met" if kept.met else "NOT met"
    figures = f"{kept.value:.3g} ({', '.join(bounds)}), multiplier {kept.price:.3g}"
    return f"{text.one_line(name)} {state}: {figures}{seeds}"


def _budget(group: Group) -> str:
    steps = group.settings.get("steps")
    return f"{text.steps(steps) if isinstance(steps, int) else show(steps)} steps"


def _budgets(task: Task) -> set[str]:
    return {_budget(group) for group in task.groups}
