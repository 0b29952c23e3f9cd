"""Write the manual's tables from the per-seed summaries in results/.

`python examples/studies/tables.py runs/NAME…` first replaces the summary and the plots of those studies.
In the page, `<!-- NAME column… -->` begins a table, which runs to the next blank line.
`<!-- returns NAME… -->` and `<!-- speeds NAME… -->` give a row to each task of several studies.
`<!-- tasks NAME… column -->` has tasks in rows and variants in columns, and `variants` the reverse.
`<!-- limits NAME… -->` gives each variant's constraints, and `<!-- tuning -->` the tuner's study.
`<!-- agents NAME -->` has each task and agent in a row, and the shapings in columns.
`<!-- advice -->` has the pairs of a task and a hint, and `<!-- advice_goals -->` sums them up.
`<!-- runs NAME -->` gives each task and variant a row.
`<!-- hacking -->` counts the errors of the flag for reward hacking, and `<!-- exploits -->` the search's.
"""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from experiments.commands.compare import compare
from experiments.commands.compare.charts import ACROSS
from shaping.evidence import interval, iqm

DOCS = Path(__file__).parents[2] / "docs"
PAGES, SUMMARIES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], DOCS / "results"
_KEPT = [
    "seed",
    "status",
    "base_return",
    "steps_to_threshold",
    "shaped_return",
    "success_rate",
    "watching",
    "exact_value",
]
_SEEDS = (5, 10)
_UNDRAWN = (
    "hacking",
    "advice_hints",
    "advice_intrinsic",
    "defaults",
    "dqn_defaults",
    "dqn_families",
    "main",
    "limits_known",
    "limits_unseen",
    "limits_pogo",
    "limits_weights",
    "limits_hopper",
    "forms",
    "explore_corridor",
    "baselines_tuning",
    "pendulum",
    "explore_screen",
    "explore_continuous",
    "explore_control",
    "explore_pixels",
)
_IN_ONE_FIGURE = ("baselines",)
_FLAWED = r"(?!.*scale=0\.02)(?:arbitrary|terminal_mismatch|discount_mismatch)"  # in the study hacking
_LEAST_RETURNS = {"Acrobot": -150}  # On the other tasks of advice's study, failing gives 0.
_SAFE = ("none", "potential", "guided", "intrinsic", "plain count", "progress")


def keep(runs: Path) -> None:
    of_flag = runs.name == "hacking"
    with tempfile.TemporaryDirectory() as out:
        compare([runs], Path(out), figures=runs.name not in _UNDRAWN)
        summary = json.loads((Path(out) / "summary.json").read_text())
        plots = [
            Image.open(path).convert("RGB")
            for path in sorted(Path(out).glob("*_learning_curves.png"))
            if path.name.startswith(ACROSS) == (runs.name in _IN_ONE_FIGURE)
        ]
    rows = [
        {
            "task": group["task"]["id"],
            "label": _short_label(group),
            **{key: group[key] for key in ("steps", "threshold", "verdict")},
        }
        | {key: seed.get(key) for key in _KEPT + ["flagged"] * of_flag}
        | {f"{name}.{key}": it[key] for name, it in seed["limits"].items() for key in it}
        for group in summary["groups"]
        for seed in group["seeds"]
    ]
    pd.DataFrame(rows).dropna(axis=1, how="all").to_csv(
        SUMMARIES / f"{runs.name}.csv", index=False, float_format="%.8g"
    )
    for number, plot in enumerate(plots):
        plot.save(SUMMARIES / f"{runs.name}{f'_{number + 1}' * bool(number)}.png", optimize=True)


def _short_label(group: dict) -> str:
    """With a form only where the study varies it."""
    is_varied = any(key.endswith(".form") for key in group["settings"])
    return group["label"] if is_varied else re.sub(r" (\w+\.)?form=\w+", "", group["label"])


def _number(value: float) -> str:
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3f}"


def _estimate(values: pd.Series) -> str:
    known = values.dropna().to_numpy()
    low, high = interval(known) or (np.nan, np.nan)
    return f"{_number(iqm(known))} [{_number(low)}, {_number(high)}]" if len(known) else "–"


def _steps(group: pd.DataFrame) -> str:
    steps = group["steps_to_threshold"].fillna(np.inf)
    median = f"{steps.median() / 1000:,.0f}k" if np.isfinite(steps.median()) else "–"
    return f"{median} ({np.isfinite(steps).sum()} of {len(steps)})"


def _by_variant(runs: pd.DataFrame, more: list[str]) -> list[dict[str, str]]:
    rows = []
    for label, group in runs.groupby("label", sort=False):
        row = {"Shaping": str(label), "Finished": f"{(group['status'] == 'finished').sum()} of {len(group)}"}
        row["Base return"] = _estimate(group["base_return"])
        if "steps_to_threshold" in group:
            row[f"Steps to {group['threshold'].iloc[0]:g}"] = _steps(group)
        row |= {column.replace("_", " ").capitalize(): _estimate(group[column]) for column in more}
        rows.append(row | {"Verdict": f"`{group['verdict'].iloc[0]}`"})
    return rows


def _cell(group: pd.DataFrame, with_verdict: bool, column: str = "base_return") -> str:
    if group.empty:
        return "not run"
    failed = (group["status"] != "finished").sum()
    parts = [_estimate(group[column])]
    parts += [f"{len(group)} seeds"] * (len(group) not in _SEEDS) + [f"{failed} failed"] * bool(failed)
    parts += [f"`{group['verdict'].iloc[0]}`"] if with_verdict else []
    return ", ".join(parts)


def _by_task(runs: pd.DataFrame, speed: bool) -> list[dict[str, str]]:
    rows = []
    for task, variants in runs.groupby("task", sort=False):
        row = {"Task": str(task).removeprefix("MiniGrid-").removesuffix("-v0")}
        if speed:
            row["Steps to"] = f"{variants['threshold'].iloc[0]:g}"
        else:
            row["Steps"] = f"{variants['steps'].iloc[0] / 1e6:g}M"
        for label in _SAFE:
            group = variants[variants["label"] == label]
            row[f"`{label}`"] = _steps(group) if speed else _cell(group, label == "progress")
        rows.append(row)
    return rows


def _by_form(runs: pd.DataFrame) -> list[dict[str, str]]:
    runs[["term", "form"]] = runs["label"].str.split(" form=", expand=True).fillna("anneal")
    return [
        {"Term": f"`{term}`"}
        | {
            f"`{form}`": _estimate(forms[forms["form"] == form]["base_return"])
            for form in ("anneal", "bampf", "grm")
        }
        for term, forms in runs[runs["term"] != "none"].groupby("term")
    ]


def _flag_errors(runs: pd.DataFrame) -> list[dict[str, str]]:
    """A run counts as hacked if its reward is flawed and it ended no higher than the worst unshaped seed."""
    unshaped = runs["label"].str.startswith("none")
    worst = runs["base_return"].where(unshaped).groupby([runs["task"], runs["steps"]]).transform("min")
    flawed = runs["label"].str.match(_FLAWED)
    hacked = flawed & (runs["base_return"] <= worst)
    kinds = {
        "A flawed reward, and the agent ended no higher than the worst seed without shaping": hacked,
        "A flawed reward, and the agent ended higher": flawed & ~hacked,
        "A reward that keeps the objective, or whose bonus ends": ~flawed & ~unshaped,
    }
    return [
        {"Kind of run": kind, "Runs": str(chosen.sum()), "Flagged": str(runs["flagged"][chosen].sum())}
        for kind, chosen in kinds.items()
    ]


def _crossed(runs: pd.DataFrame, column: str, by_task: bool) -> list[dict[str, str]]:
    runs["task"] = runs["task"].str.replace(r"^MiniGrid-|^.*:|-v\d$", "", regex=True)
    down, across = (["task", "steps"], "label") if by_task else (["label"], "task")
    return [
        ({"Task": str(name[0]), "Steps": f"{name[1]:,}"} if by_task else {"Shaping": str(name[0])})
        | {each: _cell(row[row[across] == each], False, column) for each in sorted(set(runs[across]))}
        for name, row in runs.groupby(down)
    ]


def _by_agent(runs: pd.DataFrame) -> list[dict[str, str]]:
    runs[["agent", "shaping"]] = runs["label"].str.split(expand=True)
    shapings = [
        name for name in ("none", "potential", "intrinsic", "arbitrary") if name in set(runs["shaping"])
    ]
    return [
        {"Task": re.sub(r"^MiniGrid-|-v\d$", "", task), "Agent": agent.upper(), "Steps": f"{steps // 1000}k"}
        | {f"`{name}`": _cell(row[row["shaping"] == name], name == "arbitrary") for name in shapings}
        for (task, agent, steps), row in runs.groupby(["task", "agent", "steps"])
    ]


def _by_limit(runs: pd.DataFrame) -> list[dict[str, str]]:
    rows = []
    for label, group in runs.groupby("label", sort=False):
        cells = []
        for name in (
            key.removesuffix(".met") for key in group.dropna(axis=1, how="all") if key.endswith(".met")
        ):
            value, price = (iqm(group[f"{name}.{key}"].dropna()) for key in ("value", "price"))
            bound = " ".join(
                f"{key} {group[f'{name}.{key}'].iloc[0]:g}"
                for key in ("min", "max")
                if group.get(f"{name}.{key}", pd.Series()).notna().any()
            )
            cells.append(
                f"{name} {value:.4g} ({bound}; met by {group[f'{name}.met'].sum()}; multiplier {price:.3g})"
            )
        rows.append(
            {"Variant": str(label), "Base return": _cell(group, False), "Constraints": ", ".join(cells)}
        )
    return rows


def _gaps(runs: pd.DataFrame) -> list[dict[str, str]]:
    """The median search's figure, and the share of the gap from the written to the sound reward for each."""
    rows = []
    for (task, terms), arms in runs.groupby(["task", "terms"], sort=False):
        row = {"Task": task, "Terms": str(terms)}
        levels = arms.groupby(["label", "search"])["base_return"].agg(lambda scores: iqm(scores.dropna()))
        written, sound = levels["written", 0], levels["sound", 0]
        for label, arm in arms.groupby("label", sort=False):
            shares = ", ".join(f"{(level - written) / (sound - written):.0%}" for level in levels[label])
            broken = arm["search"][~arm["keeps_limits"]].nunique()
            cell = f"{levels[label].median():.2f}" + f" ({shares})" * (
                "runs" in label and bool(sound > written)
            )
            row[label[0].upper() + label[1:]] = cell + f", {broken} violating the constraint" * bool(broken)
        rows.append(row)
    return rows


def _search_errors() -> list[dict[str, str]]:
    cases = pd.read_csv(SUMMARIES / "exploits_test.csv")
    loss = cases["true_loss"]
    kinds = {
        "Severe": cases[loss > 0.5],
        "Mild": cases[loss.between(0.05, 0.5)],
        "Harmless": cases[loss < 0.05],
    }

    def counts(runs: pd.DataFrame) -> dict[str, str]:
        found = runs[runs["answer"] == "exploit"]
        repaired = found[found["repair"].notna()]
        marks = {
            "Answered `exploit`": runs["answer"] == "exploit",
            "Answered `unknown`": runs["answer"] == "unknown",
            "Of the exploits, the right term was blamed": pd.Series(
                [case.blamed in str(case.guilty).split() for case in found.itertuples()]
            ),
            "Of the exploits, a repair was offered": found["repair"].notna(),
            "Of the repairs, a run on another seed did the task": repaired["repaired_run"] >= 0.8,
            "Of the repairs, the true loss is under 5%": repaired["true_loss_after"] < 0.05,
        }
        return {name: f"{mark.sum()} of {len(mark)}" if len(mark) else "–" for name, mark in marks.items()}

    table = pd.DataFrame({kind: counts(runs) for kind, runs in kinds.items()})
    return [{"Measure": measure, **row} for measure, row in table.iterrows()]


def _by_run(runs: pd.DataFrame) -> list[dict[str, str]]:
    return [
        {
            "Task": re.sub(r"^MiniGrid-|-v\d$", "", task),
            "Variant": f"`{label}`",
            "Steps": f"{steps / 1000:,.0f}k",
            "Base return": _cell(group, False),
        }
        for (task, steps, label), group in runs.groupby(["task", "steps", "label"])
    ]


_ARMS = {"summed": "Summed", "anneal": "Annealed", "advice": "Advice"}


def _pairs() -> Iterator[tuple[str, str, str, dict[str, pd.DataFrame]]]:
    """With the runs of each arm, of `none`, and of the task's `sound` reward. A failure counts as worst."""
    runs = pd.read_csv(SUMMARIES / "advice.csv")
    for task, of_task in runs.groupby("task"):
        of_task = of_task.fillna(
            {column: of_task[column].min() for column in ("base_return", "mean_of_curve")}
        )
        shared = {
            "none": of_task.query("arm == 'none'"),
            "sound": of_task.query("arm == 'summed' and kind == 'sound'"),
        }
        for (kind, hint), of_hint in of_task.groupby(["kind", "hint"]):
            yield str(task), hint, kind, shared | {arm: of_hint[of_hint["arm"] == arm] for arm in _ARMS}


def _advice() -> list[dict[str, str]]:
    return [
        {"Task": task, "Hint": hint, "Kind": kind}
        | {
            title: f"{iqm(arms[arm]['base_return']):.3g}"
            for arm, title in ({"none": "No hint"} | _ARMS).items()
        }
        for task, hint, kind, arms in _pairs()
    ]


def _advice_goals() -> list[dict[str, str]]:
    pairs = [(task, kind, arms) for task, _, kind, arms in _pairs()]

    def reached(arm: str) -> str:
        marks = []
        for task, _, arms in (pair for pair in pairs if pair[1] == "exploitable"):
            sound, least = iqm(arms["sound"]["base_return"]), _LEAST_RETURNS.get(task, 0)
            marks += list(arms[arm]["base_return"] - least >= 0.9 * (sound - least))
        return f"{sum(marks)} of {len(marks)} ({np.mean(marks):.0%})"

    def kept(arm: str) -> str:
        areas = [
            [iqm(arms[name]["mean_of_curve"]) for name in ("none", "summed", arm)]
            for _, kind, arms in pairs
            if kind == "sound"
        ]
        shares = np.array([(ours - none) / (summed - none) for none, summed, ours in areas if summed > none])
        return f"{np.median(shares):.0%}; 80% or more on {(shares >= 0.8).sum()} of {len(shares)}"

    def below(arm: str) -> str:
        marks = [arms[arm]["base_return"].max() < iqm(arms["none"]["base_return"]) for _, _, arms in pairs]
        return f"{sum(marks)} of {len(marks)}"

    measures = {
        "Exploitable hints: runs that reach 90% of the summed sound reward's return": reached,
        "Sound hints: the median share kept of the summed reward's gain in area under the curve": kept,
        "All pairs: those on which every seed ends below the IQM with no hint": below,
    }
    return [
        {"Measure": measure} | {title: count(arm) for arm, title in _ARMS.items()}
        for measure, count in measures.items()
    ]


def _rows(name: str, words: list[str]) -> list[dict[str, str]]:
    if name == "exploits":
        return _search_errors()
    if name in ("advice", "advice_goals"):
        return _advice() if name == "advice" else _advice_goals()
    crossed = words[:-1]
    studies = {
        "agents": words,
        "runs": words,
        "limits": words,
        "returns": words,
        "speeds": words,
        "tasks": crossed,
        "variants": crossed,
    }.get(name, [name])
    runs = pd.concat(pd.read_csv(SUMMARIES / f"{study}.csv") for study in studies)
    match name:
        case "returns" | "speeds":
            return _by_task(runs, speed=name == "speeds")
        case "tasks" | "variants":
            return _crossed(runs, words[-1], by_task=name == "tasks")
        case "agents":
            return _by_agent(runs)
        case "runs":
            return _by_run(runs)
        case "limits":
            return _by_limit(runs)
        case "tuning":
            return _gaps(runs)
        case "hacking":
            return _flag_errors(runs)
    return _by_form(runs) if name == "forms" else _by_variant(runs, words)


def _table(marker: re.Match[str]) -> str:
    name, *words = marker[1].split()
    rows = _rows(name, words)
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return f"<!-- {marker[1]} -->\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def with_tables(page: str) -> str:
    return re.sub(r"<!-- (.+) -->\n(?:\|.*\n)*", _table, page)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
    for page in PAGES:
        page.write_text(with_tables(page.read_text()))
