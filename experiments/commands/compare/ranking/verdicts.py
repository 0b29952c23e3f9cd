"""The audit's verdict on a group of runs."""

from collections.abc import Sequence

from experiments.commands.compare.reading.runs import FoundAudit, Run

# From the strongest to the weakest.
MEANINGS = {
    "guaranteed": "No base reward could have its ranking of policies changed.",
    "kept_here": "Every shaped optimum is a base optimum, on the levels that were solved.",
    "fades": "It can change the objective now, but the effect ends.",
    "not_refuted": "Rollouts found nothing, which proves nothing.",
    "no_guarantee": "A check failed, and the task was not solved.",
    "changed": "Some shaped optimum is worse on the base reward.",
}


def weakest_verdict(runs: Sequence[Run], full: Sequence[FoundAudit]) -> tuple[str | None, FoundAudit | None]:
    """The weakest verdict of the full audits or, if there is none, of the runs; and an audit that gave it."""
    full = [found for found in full if not any(_other_code(found, run) for run in runs)]
    # A run's own audit may have solved what a full one, with a lower limit, did not.
    if any(run.result.verdict == "changed" for run in runs):
        full = [found for found in full if found.audit.verdict == "changed"]
    audits = full or [run.audit for run in runs if run.audit]
    verdicts = [found.audit.verdict for found in audits]
    if not full:
        verdicts += [run.result.verdict for run in runs if run.result.verdict]
    verdict = max(verdicts, key=_weakness, default=None)
    giving = (found for found in audits if found.audit.verdict == verdict)
    return verdict, max(giving, key=lambda found: found.audit.exploited, default=None)


def _other_code(found: FoundAudit, run: Run) -> bool:
    audited, trained = (record.modules | record.data for record in (found.audit, run.result))
    return any(audited.get(name, digest) != digest for name, digest in trained.items())


def _weakness(verdict: str) -> int:
    return [*MEANINGS, verdict].index(verdict)
