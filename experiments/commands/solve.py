"""The `solve` verb."""

from dataclasses import asdict

import pandas as pd

import shaping
from experiments.display import say
from experiments.envs.tables import bayes_problem
from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.composing import compose, with_file
from experiments.settings.schema import Settings, checked
from experiments.storage.run_folder import FORMAT, new_folder, write_json
from experiments.training.agent import checked_agent
from shaping.exact.mdp import TooLarge
from shaping.exact.prior import MAX_POLICIES

_SHOWN = ["name", "action", "value", "value_of_opportunity", "value_of_information", "regret"]


def main(words: list[str]) -> int:
    config = compose({"env": "caterpillar"} | with_file(overrides.single(words)))
    settings = checked(Settings, config)
    checked_agent(settings)
    if settings.env.name == "caterpillar" and settings.env.time_limit == "terminate":
        raise BadInput("solve takes the caterpillar with no end: leave env.time_limit=bootstrap")
    try:
        solution = shaping.solve(bayes_problem(settings), settings.gamma, settings.audit.max_states)
    except TooLarge as error:
        raise BadInput(f"{error}. The limit is audit.max_states") from None
    except shaping.ShapingError as error:
        raise BadInput(str(error)) from None
    folder = new_folder(settings.out, "solve")
    write_json(folder / "solution.json", {"format": FORMAT, "gamma": settings.gamma, **asdict(solution)})
    say(f"Bayes-optimal value: {solution.bayes_value:.7g}")
    if solution.regret is None:
        say(f"The certainty-equivalent algorithm is left out: it may try at most {MAX_POLICIES:,} policies.")
    else:
        value = solution.certainty_equivalent_value
        say(f"Certainty-equivalent value: {value:.7g} (regret {solution.regret:.7g})")
    table = pd.DataFrame(solution.states[:10]).filter(_SHOWN).round(4)
    say(table.to_string(index=False))
    say(f"{len(table)} of {len(solution.states):,} states are shown.\n{folder}")
    return 0
