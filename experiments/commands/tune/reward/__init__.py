"""`search=reward`: which terms to keep, at what scale and in what form."""

from experiments.commands.tune.reward.conclusion import announce, conclude
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.runs import Runs
from experiments.display import say


def search_reward(runs: Runs) -> int:
    """Returns the exit status."""
    announce(search := Search(runs))
    if winner := search.run():
        return conclude(search, winner)
    fates = [search.fate(trial) or "not audited" for trial in search.trials]
    counts = ", ".join(f"{fate}: {fates.count(fate)}" for fate in dict.fromkeys(fates))
    say(f"There is no winner among the candidates ({counts}). To go on, raise tune.trials, with resume=true.")
    return 1
