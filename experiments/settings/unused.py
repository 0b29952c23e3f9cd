"""Settings that a run would not read. One that no run reads is refused."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from experiments.display import warn
from experiments.errors import BadInput
from experiments.settings.tree import Config

RETIRED = {
    "agent.tensorboard_log": "tensorboard=true writes the metrics into the run folder",
    "agent.verbose": "progress is always shown, and metrics.jsonl holds the learner's figures",
    "agent.stats_window_size": "each line of metrics covers the episodes since the line before",
}
"""A stored config may hold these, and they are left out as it is read."""
_NEVER = RETIRED | {
    "hydra.run.dir": "out= says where the runs go",
    "hydra.sweep.*dir": "out= says where the runs go",
    "hydra.job.chdir": "jobs run in the folder that the command is typed in",
    "hydra.mode": "-m makes a sweep",
}
_OF_HYDRA = ("launcher*", "job.env_*", "job.name", "searchpath", "sweeper.params*")
_FORM_OF = {"anneal_share": "anneal", "last": "bampf", "bound": "bampf", "delay": "grm", "center": "pbim"}


def refuse_unused(key: str) -> None:
    for pattern, advice in _NEVER.items():
        if fnmatchcase(key, pattern):
            raise BadInput(f"{key} would have no effect: {advice}")
    if fnmatchcase(key, "hydra[./]*") and not any(
        fnmatchcase(key, f"hydra[./]{prefix}") for prefix in _OF_HYDRA
    ):
        raise BadInput(f"{key} would have no effect. Of Hydra's keys, these do: {', '.join(_OF_HYDRA)}")


def warn_of_unused(config: Config, typed: Iterable[str]) -> None:
    """These go unread because of another setting, which a sweep or a repair may vary."""
    for key in typed:
        if reason := _why_unused(key, config):
            warn(f"{key} has no effect: {reason}.")


def _why_unused(key: str, config: Config) -> str | None:
    section, name, option, *_ = [*key.split("."), "", ""]
    env, agent, term = config["env"], config["agent"], config["shaping"].get(name, {})
    if section == "shaping" and option in _FORM_OF and term.get("form") != _FORM_OF[option]:
        return f"it belongs to form={_FORM_OF[option]}, and the form is {term.get('form')}"
    forms = [entry.get("form") for entry in config["shaping"].values()]
    if config["reward"]["terms"]:  # Its matches are not known yet.
        forms.append(config["reward"]["form"])
    if key == "reward.form" and forms and config["reward"]["form"] not in (None, *forms):
        return "every term names its own form, or is a potential"
    if key.startswith("reward.advice.") and "advice" not in forms:
        return "no term has form=advice"
    if section == "shaping" and option == "event_weight" and term.get("events") is None:
        return "it needs `events`"
    if key == "env.processes" and env["processes"] and env["name"] not in ("gym", "mountaincar"):
        return f"env={env['name']} steps all its envs together"
    if key in ("agent.sde_sample_freq", "agent.use_sde_at_warmup") and not agent.get("use_sde"):
        return "it needs agent.use_sde=true"
    if key == "agent.target_entropy" and not str(agent.get("ent_coef", "auto")).startswith("auto"):
        return "it needs agent.ent_coef=auto"
    return "it is only recorded with the run, as another variant" if section == "notes" else None
