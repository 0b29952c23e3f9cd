"""Search the settings of a search file."""

from optuna.trial import TrialState

from experiments.commands.tune.runs import Request, Runs
from experiments.commands.tune.study import Space, Study
from experiments.display import say


def search_settings(runs: Runs, space: Space) -> int:
    """Returns the exit status."""
    study = Study(runs, space)
    study.search(runs.tuning.trials, len(runs.seeds))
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
