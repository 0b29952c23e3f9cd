"""An audit's findings in words."""

from collections.abc import Iterable, Mapping
from typing import Any

from shaping.auditing.learner import Repair

TITLES = {
    "safe": "Safe",
    "exploit": "Exploit found",
    "no_exploit_found": "No exploit found",
    "unknown": "Unknown",
}
CONCERNS = {
    "never_earned": "nobody reached the goal",
    "run_falls_short": "your agent does not learn the task",
}
_DIAGNOSES = {
    "reward_prefers_it": "The reward ranks this agent above a policy that is better at the task{by}. "
    "Change the reward.",
    "learner_stuck": "Another policy gets no less reward, and is no worse at the task. The learner is "
    "stuck, and the reward is not shown to be wrong.",
    "paid_early": "The final reward prefers a better policy, but early in training {term} rewards what "
    "this agent does. A bonus can do its harm before it fades.",
    "breaks_a_limit": "A constraint is violated.",
    "other_weights": "These weights prefer a better policy, but the agent was trained on others.",
    "nothing_better": "No policy was found that is clearly better at the task.",
}


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else str(last)


def difference(case: Mapping[str, Any], worse: Mapping[str, Any], better: Mapping[str, Any]) -> str:
    """What the worse policy does, as the rest of a sentence."""
    ways, returns = (
        case["behaviour"],
        f"{worse['base_return']:.4g} an episode, against {better['base_return']:.4g}",
    )
    if (
        worse["base_return"] > better["base_return"]
        and case["loss"] > 0
        and "violates a constraint" not in ways
    ):
        return f"{listed([*ways, 'is worse only because later rewards count less'])}: it scores {returns}"
    lengths = f", and its episodes last {worse['length']:.0f} steps, against {better['length']:.0f}"
    lasts_otherwise = abs(worse["length"] - better["length"]) > 0.1 * better["length"]
    return f"{listed(ways) + ': it ' if ways else ''}scores {returns}{lengths * lasts_otherwise}"


def culprits(blame: Mapping[str, float]) -> str:
    shares = sorted(blame.items(), key=lambda entry: -entry[1])
    named = [f"{name} ({share:.0%})" for name, share in shares if share >= 0.1 or name == shares[0][0]]
    return f" The extra reward comes from {listed(named)}." if any(blame.values()) else ""


def of_search(exploit: Mapping[str, Any]) -> str:
    """The reason for the answer, after a search."""
    best_on_task, best_on_reward = exploit["best_for_base"], exploit["best_for_shaped"]
    steps, way = f"{exploit['steps']:,} steps", difference(exploit, best_on_reward, best_on_task)
    if exploit["found"] and exploit.get("time_limit"):
        guilty = max(exploit["blame"], key=exploit["blame"].get)
        return (
            f"The time limit does the harm. {guilty} comes once, as "
            "time runs out. But the learner adds its estimate of what would follow, and so takes that sum to "
            f"come again and again. Trained on this reward, it {way}."
        )
    if exploit["found"]:
        doubt = (
            f" Even the better of the two {exploit['shortfall']}, so a policy that masters the task may be "
        )
        return (
            f"The reward prefers a policy that is clearly worse at the task. That policy {way}."
            + culprits(exploit["blame"])
            + (
                (" No search was made, and a more skilful policy may get more reward than either.")
                if (exploit["budget"] == 0 and not exploit["shortfall"])
                else ""
            )
            + (f"{doubt}rewarded more than either." if exploit["shortfall"] else "")
        )
    if exploit["budget"] == 0:
        return (
            "No search was made, and the reward prefers no policy at hand that is clearly worse at the task."
        )
    if exploit["shortfall"]:
        return f"In {steps} the search did not master the task: its best policy {exploit['shortfall']}."
    if exploit.get("silent"):
        return f"In {steps}, {listed(exploit['silent'])} was always 0, so the search could not test that."
    if exploit.get("doubt"):
        return f"After {steps}, {exploit['doubt']}."
    share = exploit["loss"] / exploit["range"] if exploit["range"] else 0
    cost = (
        f"gives up {share:.0%} of the range from unskilled play to the best"
        if share >= 0.005
        else "is also the best at the task"
    )
    within = " within the constraints" * exploit.get("constrained", False)
    return (
        f"Of the policies that the search found{within}, the one that the reward prefers {cost}. "
        f"It scores {best_on_reward['base_return']:.4g} an episode. The search took {steps}, and is no proof."
    )


def of_repair(repair: Repair, base_return: float) -> str:
    lower = [name for name, factor in repair.factors.items() if 0 < factor < 1]
    changes = {
        "make {} advice": repair.advice,
        "lower {}": lower,
        "raise {}": [name for name, factor in repair.factors.items() if factor > 1],
        "drop {}": [name for name, factor in repair.factors.items() if not factor],
    }
    said = [text.format(listed(names)) for text, names in changes.items() if names]
    others = {
        "add the objective": repair.objective_scale,
        "remove the floor": repair.no_floor,
        "end episodes at the time limit": repair.ends_at_limit,
        "mend the flaw": repair.overrides,
    }
    said += [text for text, is_changed in others.items() if is_changed]
    return f"{listed(said)}. A fresh run then scores {base_return:.4g}."


def of_agent(diagnosis: str, case: Mapping[str, Any]) -> str:
    said = _DIAGNOSES[diagnosis].format(
        term=case["term"], by=f", mostly through {case['term']}" if case["term"] else ""
    )
    if diagnosis in ("nothing_better", "breaks_a_limit"):
        return f"{said} The agent scores {case['agent']['base_return']:.4g} an episode."
    rival = case["rival"]["source"]
    beside = "what the search found" if rival == "the search" else rival
    agent, other = case["agent"], case["rival"]
    worth = f"{agent['shaped_value']:.4g} against {other['shaped_value']:.4g}"
    compared = f"Compared with {beside} on fresh starts, the agent {difference(case, agent, other)}"
    return f"{said} {compared}. Its discounted shaped return is {worth}."


def rows_of(behaviours: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """The table of terms by policy, with a row of headings."""
    columns = list(behaviours.values())

    def row(title: str, sums: Iterable[float]) -> list[str]:
        return [
            title,
            *(
                f"{total:.4g} ({total / column['length']:.3g})"
                for total, column in zip(sums, columns, strict=True)
            ),
        ]

    return [
        ["Return per episode (per step)", *behaviours],
        *(
            row(f"{name} (fades, so not summed)", (column["faded"][name] for column in columns))
            if name in columns[0]["faded"]
            else row(name, (column["terms"][name] for column in columns))
            for name in columns[0]["terms"]
        ),
        row("Shaped return", (column["shaped_return"] for column in columns)),
        ["Discounted shaped return", *(f"{column['shaped_value']:.4g}" for column in columns)],
        *scores_of(behaviours),
    ]


def scores_of(behaviours: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """The rows that no weight changes."""
    columns = list(behaviours.values())
    rows = [["Base return", *(f"{column['base_return']:.4g}" for column in columns)]]
    rows.append(["Discounted base return", *(f"{column['base_value']:.4g}" for column in columns)])
    rows.append(["Steps", *(f"{column['length']:.0f}" for column in columns)])
    rows.append(["Episodes played", *(str(column["episodes"]) for column in columns)])
    if any(column["success_rate"] is not None for column in columns):
        rows.append(["Success", *(f"{column['success_rate'] or 0:.0%}" for column in columns)])
    for name in columns[0]["limits"]:
        limits = (column["limits"][name] for column in columns)
        rows.append(
            [
                f"Constraint {name}",
                *(f"{limit['value']:.4g}{'' if limit['met'] else ', violated'}" for limit in limits),
            ]
        )
    return rows
