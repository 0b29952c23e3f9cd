"""`search=reward`: which terms to keep, at what scale and in what form."""

from experiments.commands.tune.reward.conclusion import conclude
from experiments.commands.tune.reward.search import Search
from experiments.commands.tune.runs import Runs
from experiments.display import say


def search_reward(runs: Runs, rollout: int) -> int:
    """`rollout` is the number of steps between two updates of the learner. Returns the exit status."""
    search = Search(runs, rollout)
    if (winner := search.run()) is None:
        say("There is no winner: every candidate failed, or the audit ruled it out.")
        return 1
    return conclude(runs, search, winner)
