"""A search's findings in words."""

from collections.abc import Mapping
from typing import Any

_DIAGNOSES = {
    "reward_prefers_it": "the reward pays this agent more than a policy that is better on the objective. "
    "Fix the reward.",
    "learner_stuck": "a policy that is better on the objective is paid no less. The learner is stuck, and "
    "the reward is not shown to be wrong.",
    "nothing_better": "no policy was found that is clearly better on the objective.",
}


def difference(behaviour: list[str], worse: Mapping[str, Any], better: Mapping[str, Any]) -> str:
    """What the worse policy does, as the rest of a sentence."""
    ways = " and ".join(behaviour) or "does the task worse"
    if worse["base_return"] > better["base_return"]:
        returns = f"{worse['base_return']:.4g}, against {better['base_return']:.4g}"
        ways = " and ".join([*behaviour, "is worse only once rewards are discounted"])
        return f"{ways}: its undiscounted base return is {returns}"
    if abs(worse["length"] - better["length"]) > 0.1 * better["length"]:
        return f"{ways}: its episodes last {worse['length']:.0f} steps, against {better['length']:.0f}"
    return f"{ways}: its base return is {worse['base_return']:.4g}, against {better['base_return']:.4g}"


def headline(exploit: Mapping[str, Any]) -> str:
    honest, tempted = exploit["best_for_base"], exploit["best_for_shaped"]
    if exploit["found"]:
        way = difference(exploit["behaviour"], tempted, honest)
        return f"Exploit found. The policy that the shaped reward prefers {way}."
    if not exploit["learned"]:
        return (
            f"The search never learned the task in {exploit['steps']:,} steps: its best policy "
            f"{exploit['shortfall']}. So it says nothing of this reward. "
            "If a policy can do better, raise its budget, or give it trained agents as rivals."
        )
    return (
        f"No exploit found in {exploit['steps']:,} steps, which is no proof. The best policy found has a "
        f"base return of {honest['base_return']:.4g}: a learner that does far better may find more."
    )


def cost(exploit: Mapping[str, Any]) -> str:
    low, high = exploit["interval"]
    share = f", or {exploit['loss'] / exploit['range']:.0%} of the range found" if exploit["range"] else ""
    return (
        f"{exploit['loss']:.4g} of discounted base value{share} (95% interval {low:.4g} to {high:.4g}, "
        f"over {exploit['episodes']} fresh episodes)"
    )


def diagnosis_text(diagnosis: str) -> str:
    return _DIAGNOSES[diagnosis]


def exploit_lines(exploit: Mapping[str, Any]) -> list[str]:
    honest, tempted = exploit["best_for_base"], exploit["best_for_shaped"]
    lines = [headline(exploit), _figures("Best for the objective", honest)]
    lines += [_figures("Best for the shaped reward", tempted), f"  Loss: {cost(exploit)}"]
    if not exploit["found"]:
        return [*lines, f"  Random play has a base value of {exploit['random_base_value']:.4g}."]
    for name, share in sorted(exploit["blame"].items(), key=lambda entry: -entry[1]):
        paid = f"it pays {tempted['terms'][name]:.4g}, against {honest['terms'][name]:.4g}"
        lines.append(f"  Blame: {name} {share:.0%} ({paid})")
    if exploit["safe_scale"] is not None:
        lines.append(f"  {safe_scale(exploit)}")
    return lines + [f"  {doubt}" for doubt in doubts(exploit)]


def doubts(exploit: Mapping[str, Any]) -> list[str]:
    """About an exploit that was found."""
    if not exploit["learned"]:
        return [
            f"Even the better of the two {exploit['shortfall']}, so a policy that masters the task may be "
            "paid more than either."
        ]
    guilty = max(exploit["blame"], key=exploit["blame"].get)
    if "stands still" in exploit["behaviour"] and exploit["best_for_base"]["terms"][guilty] < 0:
        return [
            f"Doing nothing avoids the cost {guilty}. A more skilful policy than the search's may earn that "
            "cost back: audit a trained agent to see."
        ]
    return []


def safe_scale(exploit: Mapping[str, Any]) -> str:
    guilty = next(iter(exploit["repair"]["factors"]))
    return (
        f"Another search found no exploit with {guilty} at {exploit['safe_scale']:g} times its present scale."
    )


def diagnosis_lines(diagnosis: str, case: Mapping[str, Any]) -> list[str]:
    lines = [f"Diagnosis: {diagnosis}: {_DIAGNOSES[diagnosis]}", _figures("The agent", case["agent"])]
    if diagnosis == "nothing_better":
        return lines
    way = difference(case["behaviour"], case["agent"], case["rival"])
    return [*lines, _figures("A better policy", case["rival"]), f"  The agent {way}."]


def _figures(title: str, side: Mapping[str, Any]) -> str:
    source = "" if side["source"] == "the search" else f" ({side['source']})"
    success = "" if side["success_rate"] is None else f", success rate {side['success_rate']:.0%}"
    stopped = " (the audit stopped episodes that ran on)" if side["stopped"] else ""
    return (
        f"  {title}{source}: {side['length']:.0f} steps{stopped}, "
        f"base return {side['base_return']:.4g}{success} "
        f"(discounted value: base {side['base_value']:.4g}, shaped {side['shaped_value']:.4g})"
    )
