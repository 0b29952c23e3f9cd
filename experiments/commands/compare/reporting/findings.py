"""The answer in words: what helped, what changed the objective, and what to beware of."""

import math
from collections.abc import Sequence

from experiments.commands.compare import text
from experiments.commands.compare.ranking import searches, sweeps
from experiments.commands.compare.ranking.model import Effect, Group, Task
from experiments.commands.compare.reading.metric import BASE_RETURN, Metric
from experiments.commands.compare.reading.settings import HASH, differences
from shaping.evidence import MIN_SEEDS

_VERDICTS = {
    "changed": "{} changed the objective.",
    "no_guarantee": "{} failed a check, and may have changed the objective.",
    "no_exploit_found": "The audit found no exploit of {}, which is no proof.",
    "fades": "{} can steer the agent from the objective until the effect fades.",
    "guaranteed": "{} cannot change the objective.",
    "kept_here": "{} kept the objective on the levels solved.",
    "not_refuted": "Nothing was found against {}, which proves nothing.",
    None: "There is no audit of {}.",
}
_EXPLOITED = "The audit found a way to exploit {}."
_VERBS: dict[Effect, str] = {"helped": "helped", "mixed": "had mixed results", "hurt": "did harm"}


def headline(task: Task) -> str:
    """The answer in a sentence or two, without its evidence."""
    shaped = [group for group in task.groups if group.shaped]
    swept = [*map(searches.answer, task.searches), *map(sweeps.headline, sweeps.best_settings(task)[:1])]
    judged = any(group.effect for group in shaped) and not task.searches
    sentences = (_effects(shaped) if judged or not swept else []) + swept
    return " ".join(sentences + _objective([group for group in shaped if group.n]))


def _effects(shaped: Sequence[Group]) -> list[str]:
    by_effect = {
        command: [group for group in shaped if group.effect == effect] for effect, command in _VERBS.items()
    }
    sentences = [f"{_names(groups)} {command}." for command, groups in by_effect.items() if groups]
    effects = {group.effect for group in shaped}
    if any(confounds(group) for groups in by_effect.values() for group in groups):
        sentences.append("Other settings differ from the baseline too.")
    if "helped" in effects:
        return sentences
    if effects - {None, "too_few_seeds"}:
        return ["No shaping clearly helped.", *sentences]
    if "too_few_seeds" in effects:
        return ["Too few seeds to tell whether shaping helped."]
    return ["Whether shaping helped cannot be told from these runs."]


def _objective(shaped: Sequence[Group]) -> list[str]:
    exploited = [group for group in shaped if group.claim != "changed" and group.exploited]
    sentences = [_EXPLOITED.format(_names(exploited))] if exploited else []
    for verdict in "changed", "no_guarantee":
        if groups := [group for group in shaped if group.claim == verdict and group not in exploited]:
            return [_VERDICTS[verdict].format(_names(groups)), *sentences]
    verdicts = {group.claim for group in shaped}
    if sentences or not verdicts or None in verdicts:
        return sentences
    if verdicts == {"guaranteed"}:
        return ["The objective is unchanged."]
    if "no_exploit_found" in verdicts:
        return ["The audit found no exploit."]
    return ["The audit found no lasting change to the objective."]


def help_answer(task: Task) -> str:
    """Claims only what the tests in `baselines` support."""
    if not any(group.n for group in task.groups):
        return "No run finished, so there is nothing to compare."
    shaped = [group for group in task.groups if group.shaped]
    if not shaped:
        return "No run used shaping, so there is no shaping to judge."
    by_effect = {
        group.effect: [other for other in shaped if other.effect == group.effect] for group in shaped
    }
    unclear, few, alone = by_effect.get("unclear"), by_effect.get("too_few_seeds"), by_effect.get(None)
    sentences = [
        _claim(by_effect[effect], command, task.metric)
        for effect, command in _VERBS.items()
        if effect in by_effect
    ]
    if unclear:
        sentences.append(f"{_names(unclear)} made no clear difference.")
    if few:
        sentences.append(
            f"Too few seeds to tell whether {_names(few)} made a difference: "
            f"a variant and its baseline each need {MIN_SEEDS} finished seeds."
        )
    if alone:
        sentences.append(
            f"{_names(alone)} cannot be judged without shaping=none for the same agent and steps."
        )
    return " ".join(sentences)


def objective_answer(task: Task) -> str:
    by_verdict = {
        verdict: [group for group in task.groups if group.shaped and group.n and group.claim == verdict]
        for verdict in _VERDICTS
    }
    sentences = [_VERDICTS[v].format(_names(groups)) for v, groups in by_verdict.items() if groups]
    if exploited := [group for group in task.groups if group.n and group.exploited]:
        sentences.append(_EXPLOITED.format(_names(exploited)))
    return " ".join(sentences)


def settings_answers(task: Task) -> list[str]:
    """What each search picked, and the best setting of each sweep."""
    return [
        *map(searches.answer, task.searches),
        *map(sweeps.answer, sweeps.best_settings(task)),
        *sweeps.what_matters(task),
    ]


def cautions(task: Task) -> list[str]:
    notes = list(task.notes)
    if breaking := [group for group in task.groups if group.broken]:
        notes.append(
            f"{_names(breaking)} violated a constraint, which ranks below meeting all, whatever the score."
        )
    if few := [group for group in task.groups if 0 < group.n < MIN_SEEDS]:
        notes.append(
            f"Too few seeds for {_names(few)}: with under {MIN_SEEDS}, "
            "neither the interval nor the rank can be trusted."
        )
    if lost := [group for group in task.groups if group.failed or group.unfinished]:
        runs = text.count(sum(group.failed + group.unfinished for group in lost), "run")
        notes.append(
            f"{runs} of {_names(lost)} failed or did not finish. Scores cover finished runs only, "
            "which can flatter a variant."
        )
    if damaged := [group for group in task.groups if group.damaged]:
        paths = [run.path for group in damaged for run in group.damaged]
        notes.append(
            f"Damage to {text.count(len(paths), 'run')} of {_names(damaged)} may have changed this ranking: "
            f"{text.listing(paths)}."
        )
    if unscored := [group for group in task.groups if group.unscored]:
        runs = text.count(sum(group.unscored for group in unscored), "finished run")
        notes.append(f"There is no {task.metric.noun} for {runs} of {_names(unscored)}.")
    if cut := [group for group in task.groups if group.cut_episodes]:
        episodes = text.count(sum(group.cut_episodes for group in cut), "episode")
        notes.append(
            f"eval.max_steps cut {episodes} short in the final evaluations of {_names(cut)}, "
            "so those scores cover only the start of an episode."
        )
    if met := [group for group in task.groups if group.levels_trained_on[0]]:
        seen, played = map(sum, zip(*(group.levels_trained_on for group in met), strict=True))
        notes.append(
            f"{seen:,} of the {played:,} final evaluation episodes of {_names(met)} are on levels that "
            "training had played, so those scores do not show how the agent does on new ones. "
            "env.hold_out=true keeps such levels out of training."
        )
    if lapsed := [group for group in task.groups if any(run.lost_success for run in group.runs)]:
        notes.append(
            f"Some episodes of {_names(lapsed)} succeeded, but not on their last step. "
            "metric=success_once counts those too."
        )
    if flagged := [group for group in task.groups if group.flagged]:
        runs = text.count(sum(len(group.flagged) for group in flagged), "run")
        notes.append(f"In {runs} of {_names(flagged)}, the shaped return rose and the base return did not.")
    confounded: dict[str, list[Group]] = {}
    for group in task.groups:
        if group.n and (keys := confounds(group)):
            confounded.setdefault(text.one_line(", ".join(keys).replace(HASH, "")), []).append(group)
    for names, groups in list(confounded.items())[:5]:
        notes.append(
            f"The baseline of {_names(groups)} also differs in {names}, "
            "so a difference may not be due to the shaping."
        )
    return notes


def confounds(group: Group) -> list[str]:
    """The settings, besides shaping, in which a group differs from its baseline."""
    return differences(group.settings, group.baseline.settings) if group.baseline else []


def _names(groups: Sequence[Group]) -> str:
    return text.listing([group.label for group in groups])


def _claim(groups: Sequence[Group], command: str, metric: Metric) -> str:
    """The claim, and the evidence for its leading example."""
    example = groups[-1] if groups[0].effect == "hurt" else groups[0]
    subject = ": it" if len(groups) == 1 else f". For one, {_names([example])}"
    return f"{_names(groups)} {command}{subject} {_evidence(example, metric)}."


def _evidence(group: Group, metric: Metric) -> str:
    baseline = group.baseline
    assert baseline and group.iqm is not None and baseline.iqm is not None
    parts = []
    if group.final and group.final.sign():
        ours, theirs = text.contrast(group.iqm, baseline.iqm)
        parts.append(f"ended {'higher' if group.final.sign() > 0 else 'lower'} ({ours} against {theirs})")
    if group.speed and group.speed.sign():
        better = group.speed.sign() > 0
        ours_time, their_time = group.median_time or 0, baseline.median_time or 0
        if math.isfinite(ours_time + their_time) and ours_time != their_time:
            how = "sooner" if better else "later"
            detail = f"{text.steps(ours_time)} steps against {text.steps(their_time)}"
        else:
            how = "more often" if better else "less often"
            detail = (
                f"{group.reached} of {len(group.times)} seeds "
                f"against {baseline.reached} of {len(baseline.times)}"
            )
        parts.append(f"reached {group.threshold:g} {how} ({detail})")
    evidence = (" but " if group.effect == "mixed" else " and ").join(parts)
    if not (group.final and group.final.sign()):
        evidence += (
            f", with no clear difference in the final {'return' if metric == BASE_RETURN else metric.noun}"
        )
    if confounds(group):
        evidence += ", though shaping is not all that differs from its baseline"
    return evidence
