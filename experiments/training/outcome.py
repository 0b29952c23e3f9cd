"""What a run's result says beyond its evaluation, and the line that sums it up."""

from statistics import fmean
from typing import Any

import numpy as np

from experiments.settings.schema import Settings
from shaping.auditing.answers import answer_of
from shaping.wrappers.shaper import Shaper

Rows = list[dict[str, float]]
_LATE_PRICES, _LATE_RETURNS = 0.2, 0.1  # Shares of training.
_CLEAR_ERRORS, _CLEAR_SHARE = 3, 0.2


def _late(rows: Rows, key: str, share: float) -> list[float]:
    """The values in the last `share` of the steps at which `key` was logged."""
    logged = [row for row in rows if key in row]
    return [row[key] for row in logged if row["env_step"] >= (1 - share) * logged[-1]["env_step"]]


def facts_of(rows: Rows, scores: dict[str, Any], shaped: Shaper, settings: Settings) -> dict[str, Any]:
    """For result.json, from the lines of metrics and the final evaluation."""
    facts: dict[str, Any] = {}
    for name, limit in shaped.limits.items():
        value = scores.get(f"limits/{name}")
        facts.setdefault("limits", {})[name] = {
            "value": value,
            "met": value is not None and limit.holds(value),
            "price": fmean(_late(rows, f"limits/{name}/price", _LATE_PRICES) or [0.0]),  # It swings.
            **settings.limits[name].model_dump(include={"max", "min", "per"}),
        }
    if settings.reward.floor is not None:
        steps = np.diff([row["env_step"] for row in rows], prepend=0)
        shares = [row.get("shaping/floor/share", 0) for row in rows]
        facts["floor_share"] = float(np.average(shares, weights=steps))
    if late := _late(rows, "train/base_return", _LATE_RETURNS):
        is_whole = "cut_episodes" not in scores
        facts["train"] = {
            "base_return": fmean(late),
            "disagrees": is_whole and _disagree(late, scores["returns"]),
        }
    elif any(row.get("train/episodes") for row in rows):
        facts["train"] = {"base_return": None, "disagrees": False}
    return facts


def _disagree(training: list[float], evaluation: list[float]) -> bool:
    """By more than noise, and by enough to matter. Neighbouring lines of training may share episodes."""
    gap = abs(fmean(training) - fmean(evaluation))
    spread = np.var(evaluation)
    noise = np.sqrt(spread / len(evaluation) + (np.var(training) if len(training) > 1 else spread))
    size = max(abs(fmean(training)), abs(fmean(evaluation)))
    return bool(gap > _CLEAR_ERRORS * noise and gap > _CLEAR_SHARE * size)


def summary(result: dict[str, Any]) -> str:
    line = f"{result['status'].capitalize()} at step {result['steps']:,}, after {result['seconds']:.1f} s."
    if not (scores := result["eval"]):
        return f"{line} The model is saved; resume=true continues."
    parts = [f"base return {scores['base_return']:.4g}"]
    parts += [f"success rate {scores['success_rate']:.0%}"] if scores["success_rate"] is not None else []
    if scores.get("success_once", scores["success_rate"]) != scores["success_rate"]:
        parts[-1] += f" on the last step, and {scores['success_once']:.0%} on any step"
    line += f" Over {len(scores['returns'])} episodes: {', '.join(parts)}."
    if result.get("train", {}).get("disagrees"):
        line += (
            f" Late in training the base return was {result['train']['base_return']:.4g}: training explores,"
        )
        line += " and evaluation's new instances lack any state that the simulator built up."
    elif "train" in result and result["train"]["base_return"] is None:
        line += " Training logged no return, since some of its envs never ended an episode."
    if cut := scores.get("cut_episodes"):
        line += f" {cut} of them were cut short by eval.max_steps."
    if met := result.get("eval_levels_trained_on"):
        line += f" The levels of {met} of them also occurred in training."
    if sums := [
        f"{key.removeprefix('terms/')} {value:.4g}"
        for key, value in scores.items()
        if key.startswith("terms/")
    ]:
        line += f" Unscaled sums of the terms: {', '.join(sums)}."
    if "floor_share" in result:
        line += f" The floor changed {result['floor_share']:.1%} of training's steps."
    for name, bound in result.get("limits", {}).items():
        bounds = " and ".join(f"{side} {bound[side]:g}" for side in ("min", "max") if bound[side] is not None)
        if bound["value"] is None:
            line += f" Constraint {name} is NOT shown to be met: it was not measured per {bound['per']},"
        else:
            state = "is met" if bound["met"] else "is NOT met"
            line += f" Constraint {name} {state}: {bound['value']:.4g} per {bound['per']},"
        line += f" against {bounds}, with a Lagrange multiplier of {bound['price']:.3g}."
    if "regret" in scores:
        line += f" Exact discounted value {scores['exact_value']:.4g}: regret {scores['regret']:.4g}"
        line += f" against the Bayes-optimal {scores['bayes_value']:.4g}."
    if not result["verdict"]:
        return f"{line} Not audited."
    return f"{line} Audit: {answer_of(result)} (verdict {result['verdict']})."
