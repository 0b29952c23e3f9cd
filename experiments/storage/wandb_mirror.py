"""Mirror a run folder to W&B. Nothing is ever read back, and no failure here stops a run."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.roles import essentials, role_of
from experiments.settings.stored import read_record
from experiments.settings.tree import Config, flatten
from experiments.storage.run_folder import identity, label_of

# Offline, W&B's core process would still ask cloud metadata addresses about the machine.
_NO_PROBING = {"x_disable_stats": True, "x_disable_machine_info": True, "x_disable_meta": True}
_WITHOUT_SERVER = {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}


def resolve_mode(mode: str) -> str:
    """`online`, `offline` or `disabled`. Looks for credentials without the network, and never prompts."""
    if mode == "auto":
        mode = _WITHOUT_SERVER.get(os.environ.get("WANDB_MODE", ""), mode)
    if mode == "disabled":
        return mode
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    os.environ.setdefault("WANDB_SILENT", "true")
    if mode == "offline":
        return mode
    import wandb

    os.environ.pop("WANDB_MODE", None)  # The key that was set comes first, and W&B would obey this.
    try:
        has_credentials = wandb.login(prompt=False, verify=False)
    except wandb.Error as error:
        say(f"W&B cannot use its credentials: {error}")
        has_credentials = False
    if mode == "online" and not has_credentials:
        raise BadInput(
            "wandb.mode=online needs credentials: run `wandb login`, or choose auto, offline or disabled"
        )
    return "online" if has_credentials else "offline"


def entity_of(config: Config) -> str | None:
    return config["wandb"]["entity"] or os.environ.get("WANDB_ENTITY") or None


def _placement(config: Config, folder: Path, group: str) -> dict[str, Any]:
    """A key of ours that the user set comes first, then W&B's own variable, and then our default."""
    name = f"{label_of(config)} seed {config['seed']}"
    tags = [tag.strip() for tag in os.environ.get("WANDB_TAGS", "").split(",")]
    tags += [config["env"]["id"], config["agent"]["name"], *(config["shaping"] or ["none"])]
    return {
        "project": config["wandb"]["project"],  # Its default is WANDB_PROJECT.
        "entity": entity_of(config),
        "dir": os.environ.get("WANDB_DIR") or folder,
        "name": name if config["label"] else os.environ.get("WANDB_NAME") or name,
        "group": os.environ.get("WANDB_RUN_GROUP") or group[:128],
        "tags": list(dict.fromkeys(tag[:64] for tag in tags if tag)),
    }


def _grouping(config: Config, folder: Path) -> dict[str, str]:
    """What the workspace groups on besides the variant's name, which different settings may share."""
    values, sources = dict(flatten(essentials(config))), read_record(folder).get("sources", {})

    def digest(of: Callable[[str], bool]) -> str:
        settings, files = ({key: part[key] for key in part if of(key)} for part in (values, sources))
        return identity(settings, files)[:6]

    task = digest(lambda key: role_of(key).changes == "task" and key != "gamma")
    return {
        "task": f"{config['env']['id']} {task}",
        "settings_hash": digest(lambda key: role_of(key).changes != "run"),
    }


class Tracker:
    """One W&B run, in the group of its variant."""

    def __init__(self, config: Config, folder: Path, mode: str, group: str) -> None:
        self._run: Any = None
        self._folder, self._mode = folder, mode
        if mode == "disabled":
            return
        with self._guard():
            import wandb

            options: dict[str, Any] = {
                "mode": mode,
                "console": os.environ.get("WANDB_CONSOLE") or "off",
                **(_NO_PROBING if mode == "offline" else {}),
            }
            wandb.setup(wandb.Settings(**options))
            self._run = wandb.init(
                **_placement(config, folder, group),
                config={"variant": group, **_grouping(config, folder), "settings": config},
                settings=wandb.Settings(**options),
            )
            self._run.define_metric("env_step")
            self._run.define_metric("*", step_metric="env_step")

    def log(self, row: Mapping[str, float]) -> None:
        if self._run is not None:
            with self._guard():
                self._run.log(dict(row))

    def finish(self, result: Mapping[str, Any]) -> None:
        if self._run is None:
            return
        with self._guard():
            self._run.summary.update({key: result.get(key) for key in ("status", "verdict")})
            for name, limit in result.get("limits", {}).items():
                self._run.summary.update(
                    {f"limits/{name}/{key}": limit[key] for key in ("value", "met", "price")}
                )
            files = Path(self._run.dir).parent
            self._run.finish(exit_code=int(result.get("status") != "finished"))
            if self._mode == "offline":
                say(f"W&B logged offline. To upload: wandb sync {shlex.quote(str(files))}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._run = None
            say(f"W&B is now off, and the run folder still gets everything: {type(error).__name__}: {error}")
