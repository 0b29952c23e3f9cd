"""Mirror a run folder to W&B. Nothing is ever read back, and no failure here stops a run."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import Config
from experiments.storage.run_folder import label_of

# Offline, W&B's core process would still ask cloud metadata addresses about the machine.
_NO_PROBING = {"x_disable_stats": True, "x_disable_machine_info": True, "x_disable_meta": True}


def resolve_mode(mode: str) -> str:
    """`online`, `offline` or `disabled`. Looks for credentials without the network, and never prompts."""
    if mode == "auto" and os.environ.get("WANDB_MODE") in ("offline", "disabled"):
        mode = os.environ["WANDB_MODE"]
    if mode == "disabled":
        return mode
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    os.environ["WANDB_SILENT"] = "true"
    if mode == "offline":
        return mode
    import wandb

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


class Tracker:
    """One W&B run, in the group of its variant."""

    def __init__(self, config: Config, folder: Path, mode: str, group: str) -> None:
        self._run: Any = None
        self._folder, self._mode = folder, mode
        if mode == "disabled":
            return
        with self._guard():
            import wandb

            tags = [config["env"]["id"], config["agent"]["name"], *(config["shaping"] or ["none"])]
            options: dict[str, Any] = {
                "mode": mode,
                "console": "off",
                **(_NO_PROBING if mode == "offline" else {}),
            }
            wandb.setup(wandb.Settings(**options))
            self._run = wandb.init(
                project=config["wandb"]["project"],
                entity=config["wandb"]["entity"],
                dir=folder,
                name=f"{label_of(config)} seed {config['seed']}",
                group=group[:128],
                tags=[tag[:64] for tag in tags],
                config={"variant": group, "settings": config},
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
