"""Search the settings of a search file."""

import numpy as np
from optuna.trial import TrialState

from experiments.commands.tune.runs import Request, Runs
from experiments.commands.tune.study import Point, Space, Study, Trial
from experiments.display import say
from experiments.storage import run_folder

_UNPRUNED_TRIALS = 2


def search_settings(runs: Runs, space: Space) -> int:
    """Returns the exit status."""
    study = Study(runs, space, {})
    while True:
        room = min(runs.at_once - len(study.open_trials), runs.tuning.trials - len(study.trials))
        for _ in range(room):
            if (point := _untried(study)) is not None:
                study.add(point, point)
        if not study.open_trials:
            break
        _finish(study)
    if len(study.trials) < runs.tuning.trials:
        say(f"The search ends after {len(study.trials)} trials, since it finds no settings that are untried.")
    complete = [ranked for ranked in study.ranked() if ranked.state == TrialState.COMPLETE]
    if not complete or study.excess(best := complete[0]):
        say("No trial met the constraints, so there is no winner." if complete else "No trial finished.")
        return 1
    file, label = runs.write_best(best.params), f"best (trial {best.number})"
    fresh = runs.tally(runs.train([Request(best.params, seed, label, "fresh") for seed in runs.fresh_seeds]))
    runs.write_outcome(best.number, best.params, best.score, fresh={"seeds": runs.fresh_seeds, **fresh})
    score = "nothing" if fresh["mean"] is None else f"{fresh['mean']:.4g}"
    broken = "".join(
        f" It violates the constraint {name}." for name, bound in fresh["limits"].items() if not bound["met"]
    )
    say(
        f"Trial {best.number} was picked on {best.score:.4g}. On {len(runs.fresh_seeds)} fresh seeds "
        f"({fresh['failed']} failed) it scores {score}: report that.{broken}\n{file}"
    )
    return int(fresh["failed"] != 0)


def _untried(study: Study) -> Point | None:
    def identity(point: Point) -> str:
        return run_folder.identity(study.runs.config(point), {})

    tried = {identity(trial.point) for trial in study.trials}
    return next((point for point in study.draws(study.ranked()) if identity(point) not in tried), None)


def _finish(study: Study) -> None:
    """The open trials, seed by seed."""
    last = len(study.runs.seeds)
    for seeds in range(1, last + 1):
        study.train(study.open_trials, seeds)
        for trial in (open_trial for open_trial in study.open_trials if len(open_trial.outcomes) == seeds):
            if seeds == last or not trial.has_score:
                study.close(trial)
            elif study.runs.tuning.prune and is_below_median(trial, study.trials):
                study.close(trial, TrialState.PRUNED)
            else:
                continue
            values = " ".join(
                f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in trial.params.items()
            )
            say(f"Trial {trial.number} {trial.state.name.lower()}: {trial.score:.4g} (n={seeds}) {values}")


def is_below_median(trial: Trial, trials: list[Trial]) -> bool:
    """Of the complete trials on the same seeds. Optuna's pruner would spare a trial for one lucky seed."""
    rivals = [other.outcomes[: len(trial.outcomes)] for other in trials if other.state == TrialState.COMPLETE]
    means = [np.mean([outcome.score for outcome in outcomes]) for outcomes in rivals]
    return len(means) >= _UNPRUNED_TRIALS and bool(trial.score < np.median(means))
