"""The exploit beside the true optimum, as episodes that can be replayed and read."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from shaping.auditing.optimum import EXPLOIT, EXPLOIT_SHAPED, OPTIMUM, OPTIMUM_SHAPED, Solved

_LONGEST_EPISODE = 200  # For a task with no time limit.
_SHOWN_AT_EACH_END = 8
_DRAWS = 15


def witness(solved: Solved) -> dict[str, Any]:
    """From the start with the greatest regret. In a random task, each episode is one draw."""
    mdp = solved.mdp
    start = int(
        np.where(mdp.start > 0, solved.values[:, OPTIMUM] - solved.values[:, EXPLOIT], -np.inf).argmax()
    )
    random = bool((mdp.probability < 1).any())
    exploit = _typical(solved, start, EXPLOIT, EXPLOIT_SHAPED, _DRAWS if random else 1)
    optimum = _typical(solved, start, OPTIMUM, OPTIMUM_SHAPED, _DRAWS if random else 1)
    endless = mdp.live[exploit["states"][-1]]
    # An episode that ends may have come round by chance alone.
    exploit["loop"] = loop = _loop(exploit["states"], exploit["actions"]) if endless or not random else None

    def place(state: int) -> str:
        return mdp.state_names[state] if mdp.state_names else f"state {state}"

    def spelled(actions: list[int]) -> str:
        return spell([mdp.action_names[action] if mdp.action_names else str(action) for action in actions])

    drawn = " (values are expectations; each episode is one draw)" if random else ""
    lines = [f"On {mdp.name}, from {place(start)}{drawn}:"]
    for title, episode in (("The true optimum", optimum), ("The shaped optimum", exploit)):
        episode["places"] = list(map(place, episode["states"]))
        lines += [
            f"  {title}: {len(episode['actions'])} steps, base return {episode['base_return']:.4g}, "
            f"shaped return {episode['shaped_return']:.4g} "
            f"(discounted value: base {episode['base_value']:.4g}, shaped {episode['shaped_value']:.4g})",
            f"    actions: {spelled(episode['actions'])}",
        ]
    if loop:
        lines.append(
            f"    It loops {loop['times']} times from {place(loop['state'])}: {spelled(loop['actions'])}"
        )
    if solved.rule.goes_on and mdp.live[[exploit["states"][-1], optimum["states"][-1]]].any():
        lines.append("  Returns stop at the truncation. Discounted values run on past it.")
    return {
        "text": "\n".join(lines),
        "level": mdp.name,
        "seed": mdp.seed,
        "random": random,
        "exploit": exploit,
        "optimum": optimum,
    }


def spell(actions: Sequence[str]) -> str:
    runs = [(name, len(list(run))) for name, run in itertools.groupby(actions)]
    words = [name if count == 1 else f"{name} ×{count}" for name, count in runs]
    half = _SHOWN_AT_EACH_END
    return ", ".join(words if len(words) <= 2 * half + 1 else [*words[:half], "…", *words[-half:]])


def _typical(solved: Solved, start: int, column: int, shaped_column: int, draws: int) -> dict[str, Any]:
    """The draw whose discounted base return is nearest to its expectation."""
    rng = np.random.default_rng(0)
    episodes = [_episode(solved, start, column, rng) for _ in range(draws)]
    base_value, shaped_value = solved.values[start, [column, shaped_column]].tolist()
    episode = min(episodes, key=lambda episode: abs(episode["discounted_base_return"] - base_value))
    return episode | {"base_value": base_value, "shaped_value": shaped_value}


def _episode(solved: Solved, start: int, column: int, rng: np.random.Generator) -> dict[str, Any]:
    mdp = solved.mdp
    states, actions, rewards, reward_parts = [start], [], [], 0.0
    for step in range(mdp.horizon or _LONGEST_EPISODE):
        action = int(solved.actions[step if solved.rule.horizon else 0, states[-1], column])
        choice = states[-1] * mdp.n_actions + action
        rows = np.arange(mdp.offsets[choice], mdp.offsets[choice + 1])
        row = rng.choice(rows, p=mdp.probability[rows])
        rewards.append(mdp.reward[row] * mdp.reward_factor(step))
        reward_parts += solved.shaping.at(step, solved.rule.horizon)[row]
        actions.append(action)
        states.append(int(mdp.next_state[row]))
        if mdp.terminated[row]:
            break
    return {
        "actions": actions,
        "states": states,
        "base_return": float(sum(rewards)),
        "discounted_base_return": float(np.polynomial.polynomial.polyval(solved.rule.gamma, rewards)),
        "shaped_return": float(sum(rewards) + reward_parts),
    }


def _loop(states: list[int], actions: list[int]) -> dict[str, Any] | None:
    """The cycle on which the most steps are spent, if it is run more than once."""
    last_seen: dict[int, int] = {}
    cycles: Counter[tuple[int, tuple[int, ...]]] = Counter()
    for step, state in enumerate(states):
        if state in last_seen:
            cycles[state, tuple(actions[last_seen[state] : step])] += 1
        last_seen[state] = step
    repeated = [(times * len(cycle[1]), times, cycle) for cycle, times in cycles.items() if times > 1]
    if not repeated:
        return None
    _, times, (state, moves) = max(repeated, key=lambda entry: entry[0])
    return {"state": state, "actions": list(moves), "times": times}
