"""Hydra's own flags, for those who are used to them."""

import argparse
from pathlib import Path

from experiments.errors import BadInput
from experiments.settings.files import SUFFIXES


def take_flags(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """The flags, and the other words. A flag that names settings becomes one of those words."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in (
        ("--help", "-h", "--hydra-help"),
        ("--version",),
        ("--multirun", "-m"),
        ("--resolve",),
        ("--run", "-r"),
    ):
        parser.add_argument(*names, action="store_true")
    for shown in (("--cfg", "-c"), ("--info", "-i")):
        parser.add_argument(*shown, action="store_true")
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp")
    parser.add_argument("--config-name", "-cn")
    parser.add_argument("--package", "-p")
    try:
        flags, words = parser.parse_known_args(words)
    except argparse.ArgumentError as error:
        raise BadInput(str(error)) from None
    if flags.cfg or flags.info:  # Hydra wants to be told which part to print.
        words = [word for word in words if word not in ("job", "all", "config", "defaults", "searchpath")]
    folder = Path(flags.config_dir or ".").expanduser()
    if flags.config_dir:
        if not folder.is_dir():
            raise BadInput(f"--config-dir {flags.config_dir} is not a folder")
        words = [*(_as_file(word, folder) for word in words), f"config_dir='{folder}'"]
    if name := flags.config_name:
        file = folder / (name if name.lower().endswith(SUFFIXES) else f"{name}.yaml")
        words.append(f"config='{file}'")
    return flags, words


def _as_file(word: str, folder: Path) -> str:
    """`+experiment=NAME` stands for the file experiment/NAME.yaml."""
    group, _, name = word.partition("=")
    file = folder / group.lstrip("+") / f"{name}.yaml"
    is_group = group.startswith("+") and group.lstrip("+") not in ("env", "agent", "shaping")
    return f"config='{file}'" if is_group and file.is_file() else word
