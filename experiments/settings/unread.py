"""Which settings a run does not read. Released commands hold such settings, so they only draw a warning."""

from collections.abc import Iterable

from experiments.display import warn
from experiments.settings.tree import KWARGS, Config, flatten

_TABLES = ("mdp", "bamdp", "bandit", "hint_bandit", "caterpillar")
_FORM_OF = {"anneal_share": "anneal", "last": "bampf", "bound": "bampf", "delay": "grm", "center": "pbim"}
_WITH_OWN_POTENTIAL = ("Count", "InformationGain", "Entropy", "NegativeSurprise", "BestSoFar")
_LOGGING = {
    "agent.tensorboard_log": "tensorboard=true writes the metrics into the run folder",
    "agent.verbose": "progress is always shown, and metrics.jsonl holds the learner's figures",
    "agent.stats_window_size": "each line of metrics covers the episodes since the line before",
}


def warn_of_unread(config: Config, typed: Iterable[str]) -> None:
    """`typed` are the keys that the user set."""
    values = dict(flatten(config))
    for key in typed:
        if reason := _why_unread(key, config):
            warn(f"{key} has no effect: {reason}.")
        elif "${" in str(values.get(key)):
            warn(f"{key}={values[key]} is taken as typed: ${{…}} is not expanded.")


def _why_unread(key: str, config: Config) -> str | None:
    section, *path = key.split(".")
    env, agent = config["env"], config["agent"]
    if section == "shaping" and len(path) == 2 and path[0] in config["shaping"]:
        return _why_term_ignores(path[1], config["shaping"][path[0]])
    if env["name"] in _TABLES and (key.startswith(KWARGS) or (key == "env.id" and env["id"] != env["name"])):
        return f"env={env['name']} is no Gymnasium environment"
    if env["name"] in _TABLES and key == "env.engine" and env["engine"] == "reference":
        return f"env={env['name']} has only the compiled engine"
    if key == "env.processes" and env["processes"] and env["name"] not in ("gym", "mountaincar"):
        return f"env={env['name']} steps all its copies in this process"
    if key in ("agent.sde_sample_freq", "agent.use_sde_at_warmup") and not agent.get("use_sde"):
        return "it needs agent.use_sde=true"
    if key == "agent.target_entropy" and not str(agent.get("ent_coef", "auto")).startswith("auto"):
        return "it needs agent.ent_coef=auto"
    if key == "agent.learner" and agent["name"] == "recurrent_ppo" and agent["learner"] == "tuned":
        return "recurrent_ppo has only the stock learner"
    if section == "notes" and path:
        return "it is only recorded with the run, as another variant"
    return _LOGGING.get(key) if section == "agent" and agent.get(key.partition(".")[2]) else None


def _why_term_ignores(option: str, term: Config) -> str | None:
    if option in _FORM_OF and term["form"] != _FORM_OF[option]:
        return f"it belongs to form={_FORM_OF[option]}, and the form is {term['form']}"
    kind = term["_target_"].rpartition(".")[2]
    if option == "bound" and (
        kind in _WITH_OWN_POTENTIAL or (kind == "EpisodicCount" and term["last"] == "zero")
    ):
        return "this term has a potential of its own"
    if option == "event_weight" and term["events"] is None:
        return "it needs `events`"
    return None
