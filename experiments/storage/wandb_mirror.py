"""Mirror a run folder to W&B. Nothing is ever read back, and no failure here stops a run."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.stored import read_record
from experiments.settings.tree import Config
from experiments.storage.run_folder import Rate, settings_hash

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


def _with_forms(config: Config, variant: str) -> str:
    """A form decides what a term can do, so it is named even where no other job differs in it."""
    forms = {name: term.get("form") for name, term in config["shaping"].items()}
    shown = {
        name: form
        for name, form in forms.items()
        if form not in (None, "raw") and f"form={form}" not in variant
    }
    if config["label"] or not shown:
        return variant
    if len(shown) == len(forms) and len(set(shown.values())) == 1:
        return f"{variant} form={next(iter(shown.values()))}"
    return " ".join([variant, *(f"{name}.form={form}" for name, form in shown.items())])


def _placement(config: Config, folder: Path, variant: str) -> dict[str, Any]:
    """A key of ours that the user set comes first, then W&B's own variable, and then our default."""
    task, agent = config["env"]["id"], config["agent"]["name"]
    words = [word for word in variant.split(" ") if word not in (f"env.id={task}", f"agent={agent}")]
    group = " ".join([f"{task}:", *[agent] * (agent != "ppo"), *words])
    name = f"{group} seed {config['seed']}"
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
    record = read_record(folder)
    return {
        "task": f"{config['env']['id']} {settings_hash(config, record, of=['task'])}",
        "settings_hash": settings_hash(config, record),
    }


def _media(files: Mapping[str, Path]) -> dict[str, Any]:
    import wandb

    return {
        name: wandb.Video(str(file), format="gif") if file.suffix == ".gif" else wandb.Image(str(file))
        for name, file in files.items()
    }


class Tracker:
    """One W&B run, in the group of its variant."""

    def __init__(self, config: Config, folder: Path, mode: str, group: str) -> None:
        self._run: Any = None
        self._folder, self._mode, self._rate = folder, mode, Rate()
        group = _with_forms(config, group)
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

    def log(self, row: Mapping[str, float], images: Mapping[str, Path]) -> None:
        if self._run is not None:
            with self._guard():
                self._run.log({**row, **self._rate(row), **_media(images)})

    def finish(self, result: Mapping[str, Any]) -> None:
        if self._run is None:
            return
        with self._guard():
            self._run.summary.update({key: result.get(key) for key in ("status", "verdict")})
            for name, limit in result.get("limits", {}).items():
                self._run.summary.update(
                    {f"limits/{name}/{key}": limit[key] for key in ("value", "met", "price")}
                )
            pictures = {"media/maps": self._folder / "maps.png", "media/video": self._folder / "policy.gif"}
            if media := _media({name: file for name, file in pictures.items() if file.exists()}):
                self._run.log({"env_step": result["steps"], **media})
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
