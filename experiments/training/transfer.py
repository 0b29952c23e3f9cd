"""`init_from`: start a run from another's agent, normaliser and trained terms."""

from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.fingerprints import changed_files
from experiments.settings.overrides import word
from experiments.settings.paths import absolute
from experiments.settings.roles import role_of
from experiments.settings.stored import read_record, read_stored, working_folder
from experiments.settings.tree import Config, flatten, value_at
from experiments.storage.lineage import source_of
from experiments.training.trained_state import state_to_go_on
from experiments.training.trained_terms import bonus_in
from experiments.training.wrappers import Stack
from shaping import Bonus
from shaping.terms import state as term_state

# What gives the weights their meaning.
_OF_THE_AGENT = (
    *("agent.policy", "agent.layer_norm", "agent.dueling", "agent.use_sde", "env.normalize_obs"),
    *("env.inputs", "env.observe", "env.frame_stack", "env.past_actions", "env.rescale_actions"),
    "env.flatten_frames",
)
_OF_THE_WEIGHT = {
    "scale",
    "schedule",
    "gamma",
    "episodic",
    "form",
    "anneal_share",
    "last",
    "bound",
    "delay",
    "center",
}


def start_from_source(config: Config, model: BaseAlgorithm, stack: Stack) -> None:
    """The optimiser, the replay buffer, value heads, multipliers and all schedules start afresh."""
    folder = source_of(config)
    theirs = read_stored(folder / "config.yaml")
    bonuses = {
        name: bonus
        for name, term in stack.shaped.manager.terms.items()
        if name in theirs["shaping"] and (bonus := bonus_in(term))
    }
    _refuse_differences(
        folder, absolute(theirs), absolute(config), _deciding_keys(theirs, config, list(bonuses))
    )
    _refuse_edited_bonuses(folder, theirs, list(bonuses))
    state = state_to_go_on(folder, config["env"]["normalize_obs"], [f"shaping.{name}" for name in bonuses])
    _load_weights(folder, model)
    for name, statistics in (state["normalizer"] or {}).items() if stack.normalizer else ():
        setattr(stack.normalizer, name, statistics)
    for name, bonus in bonuses.items():
        try:
            _load_bonus(bonus, state["terms"][name])
        except (RuntimeError, ValueError) as error:
            raise BadInput(f"shaping.{name} of init_from={folder} does not fit this task: {error}") from None
    say(f"Starting from the agent{''.join(f', {name}' for name in bonuses)} of {folder}")


def _deciding_keys(theirs: Config, ours: Config, bonuses: list[str]) -> list[str]:
    if theirs["agent"]["name"] != ours["agent"]["name"]:
        return ["agent.name"]
    flat = dict(flatten(theirs)) | dict(flatten(ours))
    keys = [*_OF_THE_AGENT, *(key for key in flat if key.startswith("agent.policy_kwargs."))]
    if ours["agent"]["name"] == "dqn":
        keys.append("agent.normalize_values")
    for name in bonuses:
        own = (key for key in flat if key.startswith(f"shaping.{name}."))
        keys += [key for key in own if key.split(".")[2] not in _OF_THE_WEIGHT]
        if "bampf" in (config["shaping"][name].get("form") for config in (theirs, ours)):
            keys.append(f"shaping.{name}.form")  # In that form a table keeps less.
    return [*keys, "n_envs"] if bonuses else keys  # A bonus has a row for each env.


def _refuse_differences(folder: Path, theirs: Config, ours: Config, keys: list[str]) -> None:
    def value(config: Config, key: str) -> Any:
        absent = role_of(key).absent
        return value_at(config, key, None if absent is ... else absent)

    if differing := [key for key in keys if value(theirs, key) != value(ours, key)]:
        words = (word(key.removesuffix(".name"), value(theirs, key)).replace("'", "") for key in differing)
        raise BadInput(
            f"init_from={folder} does not fit these settings. It has {' '.join(words)}: set the same"
        )


def _refuse_edited_bonuses(folder: Path, theirs: Config, bonuses: list[str]) -> None:
    """The state of a user's bonus holds its constants too, which would undo the edit."""
    changed = changed_files(theirs, read_record(folder), working_folder(folder))
    for name in (name for name in bonuses if ":" in str(theirs["shaping"][name].get("fn"))):
        if files := [file for file, key in changed.items() if key in ("", f"shaping.{name}.fn")]:
            raise BadInput(
                f"{', '.join(files)} changed since init_from={folder} trained shaping.{name}. "
                "Undo that, or give the term another name, so that it starts afresh"
            )


def _load_weights(folder: Path, model: Any) -> None:
    data, weights, variables = load_from_zip_file(folder / "model.zip", device=model.device)
    assert data is not None
    for name in ("observation_space", "action_space"):
        if data[name] != getattr(model, name):
            raise BadInput(
                f"init_from={folder} has the {name.replace('_', ' ')} {data[name]}, and this task has "
                f"{getattr(model, name)}"
            )
    try:
        model.policy.load_state_dict(weights["policy"])
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise BadInput(
            f"the agent.policy or agent.learner of init_from={folder} has other layers: {cause}"
        ) from None
    if (entropy := (variables or {}).get("log_ent_coef")) is not None and model.log_ent_coef is not None:
        model.log_ent_coef.data.copy_(entropy)
    # With these, the critic keeps its unit, and nothing takes it for a new one that is to start at 0.
    model._n_updates, model.mean_square_return = data["_n_updates"], data.get("mean_square_return", 0.0)
    model._largest_return = data.get("_largest_return", 0.0)


def _load_bonus(bonus: Bonus, state: Any) -> None:
    """Out of whatever form it had. It keeps this run's scale, task and random stream."""
    while isinstance(state, dict) and state.keys() & {"term", "potential"}:
        state = state.get("term") or state["potential"]
    if not isinstance(state, dict):  # A user's own object, which was saved whole.
        vars(bonus).update({name: x for name, x in vars(state).items() if name not in ("context", "scale")})
    else:
        term_state.restore(bonus, _without(state, ("context", "scale")))


def _without(state: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {
        name: _without(part, names) if isinstance(part, dict) and "context" in part else part
        for name, part in state.items()
        if name not in names
    }
