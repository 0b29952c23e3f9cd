"""The `benchmark` command."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from experiments.commands.benchmark import batches, devices, processes, rates, results, simulators
from experiments.commands.benchmark.timing import Figure
from experiments.display import say
from experiments.errors import BadInput, unknown
from experiments.settings.overrides import values
from experiments.settings.schema import Positive, checked
from experiments.storage.run_folder import FORMAT, new_folder, write_json
from experiments.training.experiment import one_thread

_KEYS = ("only", "size", "out", "against")


def _parts(against: Path | None) -> dict[str, Callable[[float], Iterator[Figure]]]:
    alone = (
        *(results.results, results.dqn_results),
        *(rates.engine, rates.ppo, rates.dqn, rates.dqn_learner, rates.shaping, rates.advice, rates.cuda),
        *(
            simulators.cheap,
            simulators.sac,
            simulators.terms,
            simulators.workers,
            batches.batched,
        ),
        *(devices.robots, devices.atari),
        *(processes.job, processes.footprint, processes.sweep, processes.compare),
    )
    return {part.__name__: part for part in alone} | {
        part.__name__: partial(part, against=against) for part in (processes.audit, processes.study)
    }


def main(overrides: list[str]) -> int:
    chosen = values(overrides)
    for key in chosen.keys() - set(_KEYS):
        raise unknown(f"setting {key} for benchmark", key, _KEYS)
    against = Path(str(chosen["against"])).expanduser().absolute() if chosen.get("against") else None
    if against and not (against / "experiments" / "cli.py").is_file():
        raise BadInput(f"against={chosen['against']} is not a checkout of this project")
    parts = _parts(against)
    only = chosen.get("only", list(parts))
    names = list(map(str, only if isinstance(only, list) else [only]))
    for name in set(names) - parts.keys():
        raise unknown(f"part only={name}", name, parts)
    size = checked(Positive, chosen.get("size", 1.0), "size")
    folder = new_folder(chosen.get("out", "runs"), "benchmark")
    one_thread()
    figures: dict[str, list[dict[str, Any]]] = {}
    for name in names:
        for figure in parts[name](size):
            ratio = "" if figure.ratio is None else f"{figure.ratio:8.2f} ×"
            say(f"{name:10} {figure.name:46} {figure.value:14,.1f} {figure.unit:8}{ratio}")
            figures.setdefault(name, []).append(figure._asdict())
        write_json(folder / "benchmark.json", {"format": FORMAT, "size": size, "parts": figures})
    say(str(folder))
    return 0
