"""What a finished run keeps beside its agent: the normaliser, the terms and the constraints."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import VecNormalize

from experiments.errors import BadInput
from experiments.settings.schema import COARSE
from experiments.storage.run_folder import atomic
from shaping import Term
from shaping.pickles import Pickler, Unpickler
from shaping.terms import state as term_state

_NORMALIZER, _TERMS = "normalizer.pkl", "terms.pkl"
_FORMAT = 4


def states_of(terms: Mapping[str, Any]) -> dict[str, Any]:
    return {name: term_state.state_of(term) for name, term in terms.items()}


def statistics_of(normalizer: VecNormalize | None) -> dict[str, Any] | None:
    return {name: getattr(normalizer, name, None) for name in ("obs_rms", "ret_rms")} if normalizer else None


def write_state(
    folder: Path, normalizer: VecNormalize | None, terms: Mapping[str, Term], limits: Mapping[str, Any]
) -> None:
    """normalizer.pkl holds the statistics as they are applied. To go on takes those that were measured."""
    if normalizer is not None:
        with atomic(folder / _NORMALIZER) as file:
            pickle.dump(normalizer, file)
    if terms or limits or normalizer:
        state = {
            "terms": states_of(terms),
            "limits": states_of(limits),
            "normalizer": statistics_of(normalizer),
        }
        with atomic(folder / _TERMS) as file:
            Pickler(file).dump({"format": _FORMAT} | state)


def _read(folder: Path) -> dict[str, Any]:
    with (folder / _TERMS).open("rb") as file:
        return dict(Unpickler(file).load())


def state_to_go_on(folder: Path, normalize_obs: bool | str, needed: list[str]) -> dict[str, Any]:
    """With the keys of a checkpoint. Earlier releases kept none of what is `needed`, but normalizer.pkl."""
    if (folder / _TERMS).exists():
        return _read(folder)
    if lost := needed + [f"env.normalize_obs={COARSE}"] * (normalize_obs == COARSE):
        raise BadInput(f"{folder} is of a release that kept no state of {', '.join(lost)}: train it again")
    normalizer = (
        pickle.loads((folder / _NORMALIZER).read_bytes()) if (folder / _NORMALIZER).exists() else None
    )
    return {"format": _FORMAT, "terms": {}, "limits": {}, "normalizer": statistics_of(normalizer)}


def load_terms(folder: Path, terms: dict[str, Term]) -> dict[str, Term]:
    """Terms that are set up as training's were, with the state that it left. Earlier releases kept none."""
    saved = _read(folder)["terms"] if (folder / _TERMS).exists() else {}
    return {name: term_state.restore(terms[name], state) for name, state in saved.items()}
