"""The `benchmark` verb."""

from typing import Any

from experiments.commands.benchmark import processes, rates
from experiments.display import say
from experiments.errors import unknown
from experiments.settings import overrides
from experiments.settings.schema import Positive, checked
from experiments.storage.run_folder import FORMAT, new_folder, write_json
from experiments.training.experiment import one_thread

_PARTS = {
    part.__name__: part
    for part in (
        *(rates.engine, rates.ppo, rates.dqn, rates.shaping, rates.cuda),
        *(processes.job, processes.audit, processes.sweep, processes.compare),
    )
}


def main(words: list[str]) -> int:
    chosen = overrides.single(words)
    for key in chosen.keys() - {"only", "size", "out"}:
        raise unknown(f"setting {key} for benchmark", key, ("only", "size", "out"))
    only = chosen.get("only", list(_PARTS))
    names = list(map(str, only if isinstance(only, list) else [only]))
    for name in set(names) - _PARTS.keys():
        raise unknown(f"part only={name}", name, _PARTS)
    size = checked(Positive, chosen.get("size", 1.0), "size")
    folder = new_folder(chosen.get("out", "runs"), "benchmark")
    one_thread()
    results: dict[str, list[dict[str, Any]]] = {}
    for name in names:
        for figure in _PARTS[name](size):
            ratio = "" if figure.ratio is None else f"{figure.ratio:8.2f} ×"
            say(f"{name:8} {figure.name:46} {figure.value:14,.1f} {figure.unit:8}{ratio}")
            results.setdefault(name, []).append(figure._asdict())
        write_json(folder / "benchmark.json", {"format": FORMAT, "size": size, "parts": results})
    say(str(folder))
    return 0
