"""The table in a few words, and what to beware of. Each sentence repeats a column, and holds no figure."""

from collections.abc import Sequence

from experiments.commands.compare import text
from experiments.commands.compare.ranking import searches, sweeps
from experiments.commands.compare.ranking.model import Group, Task
from experiments.commands.compare.reading.settings import HASH, differences
from shaping.evidence import MIN_SEEDS

_OF_SHAPING = {"helped": "{} helped.", "mixed": "{} had mixed results.", "hurt": "{} did harm."}
_OF_RIVALS = {
    "helped": "{} beat {}.",
    "mixed": "{} had mixed results against {}.",
    "hurt": "{} did worse than {}.",
    "higher": "{} ended higher than {}.",
    "lower": "{} ended lower than {}.",
}
_CLAIMS = {
    "changed": "{} changed the objective.",
    "exploit": "The audit found a way to exploit {}.",
    "no_guarantee": "{} failed a check, and may have changed the objective.",
    "no_exploit_found": "The audit found no exploit of {}, which is no proof.",
    "fades": "{} can steer the agent from the objective until the effect fades.",
    "guaranteed": "{} cannot change the objective.",
    "kept_here": "{} kept the objective on the levels solved.",
    "not_refuted": "Nothing was found against {}, which proves nothing.",
}


def answer(task: Task) -> str:
    scored, is_live = [group for group in task.groups if group.n], any(group.live for group in task.groups)
    sentences = ["Jobs are still under way, so nothing is final."] * is_live
    if not scored:
        sentences += map(searches.answer, task.searches)
        return " ".join(sentences) or "No run finished, so there is nothing to compare."
    if broken := [group for group in scored if group.broken]:
        is_measured = all(group.limits[name].value is not None for group in broken for name in group.broken)
        fault = "violated" if is_measured else "violated, or could not measure,"
        sentences.append(
            "No variant meets its constraints."
            if broken == scored
            else f"{_names(broken)} {fault} a constraint."
        )
    bests = sweeps.best_settings(task)  # Of several, the table says enough.
    swept = [*map(searches.answer, task.searches), *map(_of_best, bests if len(bests) == 1 else ())]
    if not task.searches and (any(group.effect for group in scored) or not swept):
        sentences += _effects(task, scored)
    shaped = [group for group in scored if group.shaped]
    claims = ((claim, [group for group in shaped if group.claim == name]) for name, claim in _CLAIMS.items())
    return " ".join(sentences + swept + [claim.format(_names(groups)) for claim, groups in claims if groups])


def _effects(task: Task, scored: Sequence[Group]) -> list[str]:
    wording = _OF_SHAPING if task.baseline == "none" and task.metric.is_a_score else _OF_RIVALS
    found = {effect: [group for group in scored if group.effect == effect] for effect in wording}
    rival = text.listing([text.one_line(task.baseline)])
    sentences = [wording[effect].format(_names(groups), rival) for effect, groups in found.items() if groups]
    if any(confounds(group) for groups in found.values() for group in groups):
        sentences.append("Other settings differ from the baseline too.")
    effects = {group.effect for group in scored}
    if sentences or "unclear" in effects:
        return sentences or [f"No variant clearly differs from {rival}."]
    if "too_few_seeds" in effects:
        return [f"Too few seeds to tell: a variant and its baseline each need {MIN_SEEDS} that finished."]
    return [f"No variant can be tested against {rival}, with the same agent and steps."]


def _of_best(best: sweeps.Best) -> str:
    name = _names([best.group])
    if best.group.broken:
        return (
            f"Each of the {best.among} settings of {text.listing([best.group.family])} violated a constraint."
        )
    if best.rival is None:
        return f"{name} is clearly the best of {best.among} settings."
    if best.rival.broken:
        return f"{name} alone, of {best.among} settings, meets its constraints."
    return f"{name} ranks first of {best.among} settings, which may be luck."


def cautions(task: Task) -> list[str]:
    notes = list(task.notes)
    bounds = {
        tuple((kept.min, kept.max) for kept in group.limits.values()) for group in task.groups if group.n
    }
    if len(bounds) > 1:
        notes.append(
            "The variants' constraints have different bounds, and a looser one allows a higher score."
        )
    if few := [group for group in task.groups if 0 < group.n < MIN_SEEDS and not group.live]:
        notes.append(
            f"Too few seeds for {_names(few)}: with under {MIN_SEEDS}, "
            "neither the interval nor the rank can be trusted."
        )
    if lost := [group for group in task.groups if group.failed or group.unfinished > group.live]:
        runs = text.count(sum(group.failed + group.unfinished - group.live for group in lost), "run")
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
