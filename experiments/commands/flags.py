"""Hydra's flags: those that name settings, and those that print them."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import yaml
from omegaconf import OmegaConf

from experiments.errors import BadInput, unknown
from experiments.settings.composing import Composer
from experiments.settings.defaults import FOLDER, presets
from experiments.settings.files import SUFFIXES
from experiments.settings.overrides import word
from experiments.settings.tree import flatten, merged, nested


def _parser() -> argparse.ArgumentParser:
    """With Hydra's flags. Its own parser is private, and fails from Python 3.14 on."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("overrides", nargs="*")
    for names in (
        "--help -h",
        "--hydra-help",
        "--resolve",
        "--run -r",
        "--multirun -m",
        "--shell-completion -sc",
    ):
        parser.add_argument(*names.split(), action="store_true")
    for names in (
        "--package -p",
        "--config-path -cp",
        "--config-name -cn",
        "--config-dir -cd",
        "--experimental-rerun",
    ):
        parser.add_argument(*names.split())
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=topics)
    return parser


def take_flags(overrides: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """The flags, and the other overrides. A flag that names settings becomes one of those overrides."""

    def refuse(message: str) -> NoReturn:
        raise BadInput(f"{message}. See --help for the commands and settings")

    parser = _parser()
    parser.error = refuse  # type: ignore[method-assign]
    flags = parser.parse_intermixed_args(overrides)
    overrides = list(flags.overrides)
    if flags.shell_completion or flags.experimental_rerun:
        refuse("Hydra's shell completion and its rerun are not offered")
    for key, folder in (("config_path", flags.config_path), ("config_dir", flags.config_dir)):
        if folder and not Path(folder).expanduser().is_dir():
            raise BadInput(f"--{key.replace('_', '-')} {folder} is not a folder")
        overrides += [word(key, folder)] if folder else []
    folders = [Path(folder).expanduser() for folder in (flags.config_path, flags.config_dir) if folder] or [
        Path()
    ]
    if name := flags.config_name or (flags.config_path and "config"):
        files = [folder / (name if name.lower().endswith(SUFFIXES) else f"{name}.yaml") for folder in folders]
        file = next(filter(Path.is_file, files), files[0])
        overrides += [word("config_name", str(file))] if file.resolve() != FOLDER / "config.yaml" else []
    return flags, overrides


def print_settings(flags: argparse.Namespace, overrides: list[str]) -> int:
    composed = Composer(tuning=True)(overrides)
    config = composed.config
    if flags.info:
        names = ", ".join(preset["name"] for preset in presets(config["env"]["name"], config["env"]["id"]))
        print(f"# The defaults and presets are in {FOLDER}. Presets for this task: {names or 'none'}")
    if not flags.resolve:
        written: Any = OmegaConf.to_container(composed.unresolved)
        noted = (
            (key if key.split(".")[0] in config else f"notes.{key}", value) for key, value in flatten(written)
        )
        config = merged(config, nested(pair for pair in noted if "${" in str(pair[1])))
    hydra = {"hydra": OmegaConf.to_container(composed.hydra.hydra)}
    shown: Any = {"hydra": hydra, "all": hydra | config}.get(flags.cfg, config)
    for name in flags.package.split(".") if flags.package not in (None, "_global_") else ():
        if not isinstance(shown, dict) or name not in shown:
            raise unknown(f"part --package {flags.package}", name, shown if isinstance(shown, dict) else ())
        shown = shown[name]
    print(yaml.safe_dump(shown, sort_keys=False, allow_unicode=True), end="")
    return 0
