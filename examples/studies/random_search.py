"""Compare `tune search=reward` with a random search of equal cost, on MountainCar.

`python examples/studies/random_search.py FOLDER [JOBS]`, from the repository's root, writes
docs/results/random_search.csv. Both winners must pass the same audit, and run on the same fresh seeds.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.commands.sweep.child import supervised
from experiments.commands.sweep.local import start_server
from experiments.commands.tune.checks import check_reward
from experiments.commands.tune.reward.candidates import SAFE_FORMS, Reward
from experiments.commands.tune.reward.screening import Screening
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.runs import Request, Runs
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.words import word

_SEEDS = range(100, 150, 10)
_WIDEST = 25.0


def _scores(runs: Runs, pairs: list[tuple[Reward, int]]) -> list[float]:
    requests = [Request(each.params() | {"audit.enabled": False}, seed, "x", "other") for each, seed in pairs]
    return [runs.score(run) for run in runs.train(requests)]


def _random_reward(written: Reward, rng: np.random.Generator) -> Reward:
    """Each term is off one time in four. Otherwise its scale is log-uniform, and its form any of three."""
    return written.with_weights(
        replace(
            each,
            scale=float(f"{each.scale * _WIDEST ** rng.uniform(-1, 1) * (rng.random() > 0.25):.3g}"),
            form=each.form and str(rng.choice(["raw", *SAFE_FORMS])),
        )
        for each in written.weights
    )


def _random_winner(runs: Runs, written: Reward) -> Reward:
    seed, screening = runs.seeds[0], Screening(runs, written, steps=0)
    rng = np.random.default_rng(seed)
    rewards = [_random_reward(written, rng) for _ in range(runs.tuning.trials)]
    order = np.argsort(np.negative(_scores(runs, [(each, seed) for each in rewards])), kind="stable")
    ranked: list[Reward] = [rewards[n] for n in order]
    return next(each for each in ranked if not screening.audit(each).is_exploitable)


def main(out: Path, jobs: int | None) -> None:
    start_server("mountaincar")
    rows = []
    for seed in _SEEDS:
        words = ["examples/tuning/mountaincar.yaml", "wandb.mode=disabled", "audit.search_steps=60000"]
        words += [f"seed={seed}", word("tune.jobs", jobs)]
        (folder := out.absolute() / str(seed)).mkdir(parents=True, exist_ok=True)
        with supervised(folder) as supervision:
            runs = Runs(Composer(tuning=True), words, folder, supervision)
            search = Search(runs, check_reward(runs.config({}), runs.tuning))
            try:
                best = search.run()
            except BadInput:  # A search with no winner leaves the reward as it was written.
                best = None
            tuned = best.reward if best else search.written
            for name, reward in ("reward", tuned), ("random", _random_winner(runs, search.written)):
                scores = _scores(runs, [(reward, fresh) for fresh in runs.fresh_seeds])
                rows += [
                    {
                        "search": name,
                        "first_seed": seed,
                        "winner": reward,
                        "seed": fresh,
                        "base_return": score,
                    }
                    for fresh, score in zip(runs.fresh_seeds, scores, strict=True)
                ]
        pd.DataFrame(rows).to_csv(Path("docs/results/random_search.csv"), index=False, float_format="%.8g")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
