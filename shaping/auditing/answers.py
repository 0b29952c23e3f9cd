"""The one rule for whether a reward passed. `audit`, `tune` and `compare` all apply it."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

Answer: TypeAlias = Literal["safe", "exploit", "no_exploit_found", "unknown"]
_SAFE_VERDICTS = ("guaranteed", "kept_here", "fades")
_SMALL_REGRET = 0.05


def answer_of(report: Mapping[str, Any]) -> Answer:
    """From the fields of a `Report`, or of an audit.json of any release."""
    verdict, search = report["verdict"], report.get("exploit")
    if search and search.get("found"):
        return "exploit"
    if verdict == "changed":
        return "no_exploit_found" if (report.get("regret_share") or 1) < _SMALL_REGRET else "exploit"
    if report.get("unjudged"):
        return "unknown"
    if not search:
        return "safe" if verdict in _SAFE_VERDICTS else "unknown"
    has_doubts = any(search.get(key) for key in ("shortfall", "silent", "doubt"))
    return "no_exploit_found" if report.get("complete", True) and not has_doubts else "unknown"
