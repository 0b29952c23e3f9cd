"""A job that never began is not fitted to its task. It belongs with the runs that were asked for alike."""

from collections.abc import Sequence
from typing import Any

from experiments.commands.compare.reading.runs import Run
from experiments.settings.schema import AUTO, FITTED, ON_IMAGES
from experiments.settings.tree import value_at


def fit_unstarted(runs: Sequence[Run]) -> None:
    waiting = [run for run in runs if not (run.finished or run.result.fitted or run.derived.get("is_fitted"))]
    if not waiting:
        return
    values: dict[tuple[str, str], Any] = {}
    matched: dict[str, dict[str, Any]] = {}
    for run in (run for run in runs if run.result.fitted):
        request = _request(run)
        for key in set(FITTED) & set(run.result.fitted):
            values[request, key] = _section(run, key).get(_name(key))
        if terms := _matched(run):
            matched[_pattern(run)] = terms
    for run, request in [(run, _request(run)) for run in waiting]:
        found = {key: values[request, key] for key in _open_keys(run) if (request, key) in values}
        terms = matched.get(_pattern(run), {})
        for key, value in found.items():
            _section(run, key)[_name(key)] = value
        run.config.shaping.update(terms)
        if found or terms:
            run.derived.clear()
            run.derived["request"] = request
        run.derived["is_fitted"] = not _open_keys(run) and bool(terms or not _reward(run).get("terms"))


def _open_keys(run: Run) -> list[str]:
    return [key for key in FITTED if _section(run, key).get(_name(key)) == AUTO]


def _request(run: Run) -> str:
    """All that the fitted values depend on, as it was asked for."""
    if "request" not in run.derived:
        config, keys = run.config, (key for key in FITTED if key not in ON_IMAGES)
        asked = [AUTO if key in run.result.fitted else _section(run, key).get(_name(key)) for key in keys]
        task = [config.env.get(key) for key in ("id", "make", "kwargs", "wrappers")]
        run.derived["request"] = repr([task, config.agent.get("name"), config.steps, asked])
    return str(run.derived["request"])


def _matched(run: Run) -> dict[str, Any]:
    """The terms that `reward.terms` added."""
    return {name: term for name, term in run.config.shaping.items() if f"shaping.{name}" in run.result.fitted}


def _pattern(run: Run) -> str:
    reward, named = _reward(run), sorted(run.config.shaping.keys() - _matched(run).keys())
    task = [run.config.env.get(key) for key in ("id", "make", "objective")]
    return repr([task, reward.get("terms"), reward.get("form"), named])


def _reward(run: Run) -> dict[str, Any]:
    return _section(run, "reward.terms")


def _section(run: Run, key: str) -> dict[str, Any]:
    config, path = run.config, key.rpartition(".")[0]
    rest = config.model_extra or {}
    sections = rest | {"env": config.env, "agent": config.agent, "shaping": config.shaping}
    section = value_at(sections, path) if path else rest
    return section if isinstance(section, dict) else {}


def _name(key: str) -> str:
    return key.rpartition(".")[2]
