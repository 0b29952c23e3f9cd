"""The `solve` command."""

from dataclasses import asdict, replace
from typing import Any

import pandas as pd
from gymnasium import spaces

import shaping
from experiments.display import say
from experiments.envs.problems import bayes_problem
from experiments.envs.tables import BayesTask
from experiments.errors import BadInput
from experiments.settings.composing import Composer
from experiments.settings.schema import Settings, checked
from experiments.storage.run_folder import FORMAT, new_folder, require_writable, write_json
from experiments.training.agent import checked_agent
from experiments.training.terms import term_spec
from shaping.auditing import guidance
from shaping.auditing.blackbox import BlackBox
from shaping.exact.mdp import TooLarge
from shaping.exact.prior import MAX_POLICIES
from shaping.randomness import private_randomness
from shaping.reward.spec import RewardSpec

_SHOWN = ["name", "action", "value", "value_of_opportunity", "value_of_information", "regret"]


def main(overrides: list[str]) -> int:
    config = Composer({"env": {"name": "caterpillar"}})(overrides).config
    settings = checked(Settings, config)
    checked_agent(settings)
    require_writable(settings.out)
    if settings.env.name == "caterpillar" and settings.env.time_limit == "terminate":
        raise BadInput("solve takes the caterpillar with no end: leave env.time_limit=bootstrap")
    try:
        solution = shaping.solve(bayes_problem(settings), settings.gamma, settings.audit.max_states)
    except TooLarge as error:
        raise BadInput(f"{error}. The limit is audit.max_states") from None
    except shaping.ShapingError as error:
        raise BadInput(str(error)) from None
    effects, left_out = _effects(settings) if settings.shaping else (None, "")
    folder = new_folder(settings.out, "solve")
    content = {"format": FORMAT, "gamma": settings.gamma, **asdict(solution), "shaping": effects}
    write_json(folder / "solution.json", content)
    say(f"Bayes-optimal value: {solution.bayes_value:.7g}")
    if solution.regret is None:
        say(f"The certainty-equivalent algorithm is left out: it may try at most {MAX_POLICIES:,} policies.")
    else:
        value = solution.certainty_equivalent_value
        say(f"Certainty-equivalent value: {value:.7g} (regret {solution.regret:.7g})")
    table = pd.DataFrame(solution.states[:10]).filter(_SHOWN).round(4)
    say(table.to_string(index=False, max_colwidth=50))
    say(f"{len(table)} of {len(solution.states):,} states are shown.")
    if effects:
        say(f"\nWhat shaping={','.join(settings.shaping)} does to each algorithm's regret:")
        shown = pd.DataFrame(effects).set_index("algorithm").astype(float).reset_index()
        say(shown.to_string(index=False, na_rep="", float_format="{:.5g}".format))
    say(f"{left_out}{folder}")
    return 0


def _effects(settings: Settings) -> tuple[list[dict[str, Any]] | None, str]:
    """Or else why they are left out. An annealed term is taken as it is at the start of training."""
    task = BayesTask(settings)
    space, actions = task.mdp.observation_space, spaces.Discrete(task.mdp.n_actions)
    context = shaping.Context(1, settings.gamma, space, actions, task.horizon, task.view)
    with private_randomness(0):
        terms = {name: replace(term_spec(name, settings, task), anneal=None) for name in settings.shaping}
        if apart := [name for name, entry in terms.items() if entry.head]:
            return None, f"The shaping is left out: {', '.join(apart)} is not in the summed reward.\n"
        try:
            box = BlackBox(RewardSpec(terms), tuple(terms), context, (task, task.view))
            found = guidance.effects(task.problem, task.mdp, box)
        except TooLarge as error:
            return None, (
                f"The shaping is left out: {error}. A function of the belief can always be solved, and on "
                "a small task so can a term with a finite memory, such as coverage.\n"
            )
        except shaping.ShapingError as error:
            raise BadInput(f"shaping={','.join(terms)}: {error}") from None
    return list(map(asdict, found)), ""
