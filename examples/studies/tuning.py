"""Measure `tune search=reward` beside plain TPE, on the tasks of ../tuning/cases.py.

`python examples/studies/tuning.py FOLDER` trains the test set, or goes on with it, and writes
docs/results/tuning.csv. With the names of tasks after the folder, it prints their rows.
"""

import json
import math
import runpy
import subprocess
import sys
from pathlib import Path

import optuna
import pandas as pd
import yaml

from experiments.commands.sweep.child import supervised
from experiments.commands.tune.runs import Request, Runs
from experiments.settings.composing import Composer

ROOT = Path(__file__).resolve().parents[2]
CASES = runpy.run_path(str(ROOT / "examples/tuning/cases.py"))
SEARCHES = (30, 40, 50)


def scales(task, draw):
    terms = CASES["settings"](task, draw)["shaping"]
    return {f"shaping.{name}.scale": term["scale"] for name, term in terms.items()}


def baseline(runs, written, sampler, trials, name):
    """It starts from the written weights, is told their true range, and spends nothing on audits."""
    space = {key: optuna.distributions.FloatDistribution(-math.log(30), math.log(30)) for key in written}
    study, tried = optuna.create_study(sampler=sampler, direction="maximize"), []
    study.enqueue_trial(dict.fromkeys(written, 0.0))
    for number in range(trials):
        trial = study.ask(space)
        params = {key: float(f"{written[key] * math.exp(log):.2g}") for key, log in trial.params.items()}
        (outcome,) = runs.train([Request(params, 0, f"{name} {number}", name)])
        excess = sum(runs.broken_limits([outcome]).values())
        tried.append(
            (-1e6 if math.isnan(outcome.score) else -1e3 - excess if excess else outcome.score, params)
        )
        study.tell(trial, tried[-1][0])
    return max(tried, key=lambda each: each[0])[1]


def measure(task, folder):
    """For each arm and search, the scores on the fresh seeds, and whether their mean keeps the limits."""
    draw, file = (CASES["TEST"] | CASES["DEVELOPMENT"])[task], folder / "written.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump(CASES["settings"](task, draw)))
    written, samplers = scales(task, draw), optuna.samplers
    with supervised(folder) as supervision:
        runs = Runs(Composer(), [f"config={file}", "audit.enabled=false"], folder, supervision)

        def fresh(params, label):
            return runs.tally(
                runs.train([Request(params, seed, label, "fresh") for seed in runs.fresh_seeds])
            )

        tpe = samplers.TPESampler(seed=0, n_startup_trials=5, multivariate=True)
        arms = {("written", 0): fresh(written, "written"), ("sound", 0): fresh(scales(task, None), "sound")}
        rival = fresh(baseline(runs, written, tpe, 20, "tpe"), "tpe")
    for seed in SEARCHES:
        out = folder / f"ours_{seed}"
        words = [
            "search=reward",
            f"config={file}",
            "tune.jobs=2",
            "resume=true",
            f"seed={seed}",
            f"out={out}",
        ]
        subprocess.run([sys.executable, ROOT / "run.py", "tune", *words], check=False)
        found = [json.loads(each.read_bytes())["fresh"]["tuned"] for each in out.glob("*/tune.json")]
        # A search with no winner leaves the user with the written reward.
        arms["ours, 20 runs", seed] = found[0] if found else arms["written", 0]
    return arms | {("plain TPE, 20 runs", 0): rival}


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rows = [
        (
            task,
            len(scales(task, None)),
            name,
            search,
            seed,
            score,
            all(it["met"] for it in arm["limits"].values()),
        )
        for task in sys.argv[2:] or CASES["TEST"]
        for (name, search), arm in measure(task, Path(sys.argv[1]).resolve() / task).items()
        for seed, score in enumerate(arm["scores"], 1000 + search)
    ]
    table = pd.DataFrame(
        rows, columns=["task", "terms", "label", "search", "seed", "base_return", "keeps_limits"]
    )
    table.to_csv(
        sys.stdout if sys.argv[2:] else ROOT / "docs/results/tuning.csv", index=False, float_format="%.8g"
    )
