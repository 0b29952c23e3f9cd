"""Measure advice beside no hint, the summed reward and annealing, on the pairs of cases.py.

`python examples/advice/study.py FOLDER` trains the test set, or goes on with it, and writes
docs/results/advice.csv. Words after the folder, such as `tasks=Car,Rover arms=none,advice seeds=0,1`, choose
a part of it, or of the development set. Its rows are then printed.
"""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from experiments import cli

ROOT = Path(__file__).resolve().parents[2]
CASES = runpy.run_path(str(ROOT / "examples/advice/cases.py"))
TASKS = CASES["TEST"] | CASES["DEVELOPMENT"]
ARMS = {
    "none": None,
    "summed": {"form": "raw"},
    "anneal": {"form": "anneal", "anneal_share": 0.25},  # Chosen from 0.1, 0.25, 0.5 and 0.8 in development.
    "advice": {"form": "advice"},
}
EVALUATIONS = 5


def settings(task, hint, arm):
    env, steps, episodes, hints, rest = TASKS[task]
    terms = {name: term | ARMS[arm] for name, term in hints[hint][1].items()} if hint else "none"
    return (rest or {}) | {
        "env": env,
        "shaping": terms,
        "steps": steps,
        "eval": {"every": steps // EVALUATIONS, "episodes": episodes},
        "label": f"{task}, {hint}, {arm}",
        "audit": {"enabled": False},
        "wandb": {"mode": "disabled"},
    }


def train(task, arms, seeds, folder):
    folder.mkdir(parents=True, exist_ok=True)
    hints = TASKS[task].hints
    variants = [(hint, arm) for arm in arms for hint in ([""] if arm == "none" else hints)]
    files = [folder / f"{hint.replace(' ', '_')}_{arm}.yaml" for hint, arm in variants]
    for file, variant in zip(files, variants, strict=True):
        file.write_text(yaml.safe_dump(settings(task, *variant)))
    configs = ",".join(f"'{file}'" for file in files)
    cli.run(["-m", f"config={configs}", f"seed={','.join(seeds)}", "resume=true", f"out={folder}"])


def rows_of(task, folder):
    """A run that failed has no scores."""
    hints = TASKS[task].hints
    for file in sorted(folder.rglob("result.json")):
        result, config = (
            json.loads(file.read_bytes()),
            yaml.safe_load(file.with_name("config.yaml").read_bytes()),
        )
        _, hint, arm = config["label"].split(", ")
        scores = np.nan, np.nan
        if result["status"] == "finished":
            rows = map(json.loads, file.with_name("metrics.jsonl").read_bytes().splitlines())
            curve = [row["eval/base_return"] for row in rows if "eval/base_return" in row]
            scores = curve[-1], np.mean(curve)
        yield task, hint, hints[hint][0] if hint else "", arm, config["seed"], *scores


if __name__ == "__main__":
    chosen = {key: values.split(",") for key, values in (word.split("=") for word in sys.argv[2:])}
    arms, seeds = chosen.get("arms", ARMS), chosen.get("seeds", ["0", "1", "2", "3", "4"])
    tasks, root = chosen.get("tasks", CASES["TEST"]), Path(sys.argv[1]).resolve()
    for task in tasks:
        train(task, arms, seeds, root / task)
    rows = [row for task in tasks for row in rows_of(task, root / task)]
    table = pd.DataFrame(
        rows, columns=["task", "hint", "kind", "arm", "seed", "base_return", "mean_of_curve"]
    )
    table = table.sort_values(["task", "hint", "arm", "seed"])
    table.to_csv(sys.stdout if chosen else ROOT / "docs/results/advice.csv", index=False, float_format="%.6g")
