"""What the user's files and groups say, as Hydra composes it.

Hydra is shown only the names of the shipped choices. Their values are laid underneath later, so that all
which the user wrote, in whichever file, lies above the presets.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import MissingConfigException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from experiments.errors import BadInput, unknown
from experiments.settings.defaults import FOLDER, STORED
from experiments.settings.files import read_mapping
from experiments.settings.overrides import parse
from experiments.settings.paths import found_from
from experiments.settings.stored import is_stored, read_record, read_stored
from experiments.settings.tree import Config, flatten, is_as_written, joined, nested, value_at
from experiments.settings.unused import refuse_unused

GROUPS = {"env": "minigrid", "agent": "ppo", "shaping": "none"}


def read_settings(file: Path, key: str, package: str = "") -> Config:
    """A file's keys may be dotted or nested, and the files that it names are found from it."""
    content = read_mapping(file, key, package)
    if not package and is_stored(content):
        stored = read_stored(file)  # A run's were resolved once, so a `${` in them is text.
        return marked(escaped(stored) if read_record(file.parent) else stored)
    listed = {"defaults": content.pop("defaults")} if content.get("defaults") else {}
    pairs = [pair for pair in flatten(content, package) if pair[0] != "defaults"]
    pairs = [_choice(*pair) if pair[0] in GROUPS else pair for pair in pairs]
    tree: Config = {}
    for name, value in pairs:
        refuse_unused(name)
        for leaf in _leaves(name, value):
            if not isinstance(value_at(tree, leaf, {}), dict):
                raise BadInput(f"{key}={file} sets {leaf} twice")
        tree = nested([*tree.items(), (name, value)])
    return dict(value_at(found_from(file.parent, tree), package, {}) | listed)


def _leaves(key: str, value: Any) -> list[str]:
    if not (isinstance(value, dict) and is_as_written(key)):
        return [key]
    return [leaf for name, item in value.items() for leaf in _leaves(joined(key, name), item)]


def _choice(group: str, value: Any) -> tuple[str, Any]:
    """`env: gym` and `shaping: [a, b]` choose, as they do on the command line."""
    if group != "shaping":
        return (group, value or {}) if isinstance(value, dict | None) else (f"{group}.name", value)
    names = value if isinstance(value, list | dict) else [value]
    return group, {str(name): {} for name in names if name not in (None, "none")}


def marked(layer: Config) -> Config:
    """If these are the whole settings of a run, its parts take nothing from today's presets."""
    if not is_stored(layer):
        return layer
    parts = {group: layer[group] | {STORED: True} for group in ("env", "agent")}
    return (
        layer | parts | {"shaping": {name: term | {STORED: True} for name, term in layer["shaping"].items()}}
    )


def escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: escaped(item) for name, item in value.items()}
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return list(map(escaped, value)) if isinstance(value, list) else value


class _Source(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "settings"

    def _is_stub(self, config_path: str) -> bool:
        """Any name may be that of a term of the user's, which is defined elsewhere."""
        group, _, name = config_path.removesuffix(".yaml").partition("/")
        known = group == "shaping" or super().is_config(config_path)
        return self.provider == "shipped" and group in GROUPS and known and name[:1] not in ("_", "")

    def is_config(self, config_path: str) -> bool:
        return self._is_stub(config_path) or super().is_config(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        group, _, name = config_path.removesuffix(".yaml").rpartition("/")
        header: dict[str, str | None] = {"package": None}
        content: Config = {}
        if self._is_stub(config_path):
            content = _choice(group, name)[1] if group == "shaping" else {"name": name}
        elif (self.provider, group, name) != ("shipped", "", "config"):
            file = Path(self.path, self._normalize_file_name(config_path))
            header = self._get_header_dict(file.read_bytes()[:512].decode("utf-8-sig", "replace"))
            package = (header["package"] or group.replace("/", ".")).replace("_global_", "").strip(".")
            content = read_settings(file, group or "config", package)
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(content), header)


@dataclass(frozen=True)
class Files:
    """`folders` hold the user's groups, and each of the `layers` is a whole file, the last on top."""

    folders: tuple[Path, ...]
    layers: Sequence[Config]

    @cached_property
    def loader(self) -> ConfigLoaderImpl:
        version.setbase("1.3")
        setup_globals()
        JobRuntime().set("name", "shaping-lab")
        search = create_config_search_path(None)
        with suppress(ValueError):  # It is registered already.
            SourcesRegistry.instance().register(_Source)
        search.prepend("shipped", f"settings://{FOLDER}")
        for folder in reversed(self.folders):
            search.prepend("user", f"settings://{folder}")
        return ConfigLoaderImpl(search)

    def is_group(self, key: str) -> bool:
        has_files = (any((folder / key).rglob("*.yaml")) for folder in self.folders)
        return key in GROUPS or key.startswith("hydra/") or any(has_files)

    def compose(self, overrides: Sequence[str]) -> tuple[Config, DictConfig]:
        """The settings, unresolved, and Hydra's own. `overrides` choose groups, or are for Hydra."""
        picked = {parsed.key_or_group: parsed.value() for parsed in map(parse, overrides)}
        for group in ("env", "agent"):
            if isinstance(picked.get(group), list):
                raise BadInput(f"{group}={json.dumps(picked[group])}: only shaping takes a list")
        store, names, listed = ConfigStore.instance(), [], set[str]()
        for number, layer in enumerate(self.layers):
            # A group that is chosen anew leaves the file's settings for it behind.
            stale = [group for group in ("env", "agent") if _differs(layer, group, picked)]
            names.append(f"_file{number}")
            store.store(names[-1], {key: layer[key] for key in layer if key not in stale}, package="_global_")
            listed |= self._groups_listed(layer)
        first = [{group: name} for group, name in GROUPS.items() if group not in listed]
        store.store("_command", {"defaults": ["sweep", *first, *names, "_self_"], "shaping": {}})
        try:
            lines = [str(parse(override).input_line) for override in overrides]
            composed = self.loader.load_configuration("_command", lines, RunMode.RUN)
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            extra = " Slurm needs the extra: pip install 'shaping-lab[slurm]'" * name.startswith("submitit")
            choices = self.loader.get_group_options(group)
            raise unknown(f"{group or 'config'}={name}", name, choices, extra) from None
        settings: Any = OmegaConf.to_container(composed)
        del settings["hydra"]
        return settings, composed

    def _groups_listed(self, layer: Config) -> set[str]:
        """The groups that a file's list of defaults names, itself or by way of a file that it includes."""
        groups: set[str] = set()
        for entry in layer.get("defaults", ()):
            if isinstance(entry, dict):
                groups |= {name.lstrip("/") for name in entry}
            elif file := next(
                (file for folder in self.folders for file in folder.glob(f"{entry.lstrip('/')}.yaml")), None
            ):
                groups |= self._groups_listed(read_mapping(file, "config"))
        return groups


def _differs(layer: Config, group: str, picked: Config) -> bool:
    return group in picked and value_at(layer, f"{group}.name", picked[group]) != picked[group]
