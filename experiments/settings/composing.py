"""From the overrides of a command to the settings of a run.

From the bottom up they are the defaults, the task's presets, the user's files, and the command line.
"""

import pickle
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.errors import BadInput, unknown
from experiments.settings.defaults import FOLDER, STORED, group_defaults, options, with_presets
from experiments.settings.hydra_files import Files, escaped, marked, read_settings
from experiments.settings.overrides import key_of, latest, parse, values, word
from experiments.settings.paths import allow_local_imports
from experiments.settings.schema import AUTO, FITTED, checked
from experiments.settings.tree import Config, flatten, is_as_written, merged, nested, value_at
from experiments.settings.typed import typed
from experiments.settings.unused import refuse_unused, warn_of_unused

_FOLDERS, _LAYERS = ("config_path", "config_dir"), ("config_name", "config")
_SEARCH_PATH = "hydra.searchpath"
_FILES = (*_FOLDERS, *_LAYERS, _SEARCH_PATH)
_OF_TUNE = ("tune", "search")
# The code that takes these checks them.
_OPEN = re.compile(
    r"(agent|env\.kwargs|notes|tune|search|limits|audit\.policies)\.|shaping\.[^.]+\.(args|schedule)\b"
)
_SECOND_DISCOUNT = ("gamma", "discount", "discount_factor")
Fit = Callable[[Config], Config]


@dataclass(frozen=True)
class Composed:
    config: Config
    """Plain data, resolved and typed. Its keys are checked, and its values are when a run starts."""
    chosen: list[str]
    """The keys that the user set, in a file or on the command line."""
    tuning: Config
    """What was set for `tune`."""
    hydra: DictConfig
    unresolved: DictConfig

    def hydra_of_job(self, number: int = 0) -> DictConfig:
        """Hydra's settings beside the job's, so that `${out}` and `${hydra:job.num}` can be resolved."""
        own = OmegaConf.to_container(self.hydra.hydra)
        whole = OmegaConf.create(escaped(self.config | self.config["notes"]) | {"hydra": own})
        whole.hydra.job.num, whole.hydra.job.id = number, str(number)
        HydraConfig.instance().cfg = cast(Any, whole)
        return cast(DictConfig, whole)

    def variables(self, number: int = 0) -> dict[str, str]:
        """`hydra.job.env_set`."""
        if not self.hydra.hydra.job.env_set:
            return {}
        with _as_bad_input():
            return {name: str(text) for name, text in self.hydra_of_job(number).hydra.job.env_set.items()}


def compose(overrides: Sequence[str] = (), fit: Fit | None = None) -> Config:
    return Composer(fit=fit)(overrides).config


def least_settings(config: Config, chosen: Collection[str]) -> Config:
    """Only what the user chose; or all of `config`, where today's defaults would make something else."""
    values = ((key, value_at(config, key)) for key in chosen)
    least = nested(
        (key, {} if isinstance(value, dict) and not is_as_written(key) else value) for key, value in values
    )
    with suppress(BadInput):
        if Composer(least)([]).config == config:
            return least
    return config


class Composer:
    """Composes the runs of one command, and reads each file once. `stored` settings lie below the rest."""

    def __init__(self, stored: Config | None = None, tuning: bool = False, fit: Fit | None = None) -> None:
        """`fit` gives each `auto` its value. It is called only if a `${…}` depends on one."""
        self._fit = fit
        self._stored, self._tuning = [marked(escaped(stored))] if stored else [], tuning
        self._files: dict[tuple[str, ...], Files] = {}
        self._composed: dict[tuple[str, ...], tuple[Config, DictConfig]] = {}
        self._trees: dict[str, bytes] = {}
        self._resolved = OmegaConf.create()  # It remembers ${now:…}, which is the same for every job.

    def files(self, overrides: Sequence[str]) -> Files:
        if (
            named := tuple(override for override in overrides if key_of(override) in _FILES)
        ) not in self._files:
            given = values(named)
            searched = given.pop(_SEARCH_PATH, None)
            texts = {key: path.replace("\\${", "${") for key, path in given.items() if path}
            paths = {key: Path(text).expanduser() for key, text in texts.items()}
            layers = {paths[key]: read_settings(paths[key], "config") for key in _LAYERS if key in paths}
            if "config" in paths and not layers[paths["config"]]:
                raise BadInput(f"config={paths['config']} is empty: it must hold keys")
            folders = [paths[key] for key in _FOLDERS if key in paths]
            folders += [file.parent for file, layer in layers.items() if "defaults" in layer]
            for layer in layers.values():
                listed = layer.get("hydra", {}).pop("searchpath", None)
                searched = listed if searched is None else searched
            folders += map(_searched_folder, checked(list[str], searched or [], _SEARCH_PATH))
            own = tuple(dict.fromkeys(folder.resolve() for folder in folders if folder.resolve() != FOLDER))
            self._files[named] = Files(own, [*self._stored, *layers.values()])
        return self._files[named]

    def __call__(self, arguments: Sequence[str], drop_unselected: bool = False) -> Composed:
        """In a sweep, a job drops the settings of the terms that it does not select."""
        with _as_bad_input():
            mine, hydra, overrides = self._from_files(arguments)
            mine = _with_matched_terms(
                mine, overrides, any(key_of(override) == "shaping" for override in arguments)
            )
            overrides = [
                override
                for override in overrides
                if self._is_kept(override, mine["shaping"], drop_unselected)
            ]
            removed = [override.key_or_group for override in overrides if override.is_delete()]
            given = nested(
                (override.key_or_group, override.value())
                for override in overrides
                if not override.is_delete()
            )
            HydraConfig.instance().cfg = cast(Any, hydra)  # For ${hydra:…}.
            defaults = _defaults_for(everything := merged(mine, given))
            added = {
                override.key_or_group.split(".")[0]
                for override in overrides
                if override.type != OverrideType.CHANGE
            }
            notes = _notes(everything, defaults, added, self.files(arguments))

            config = self._tree(_unmarked(merged(defaults, mine)))
            OmegaConf.copy_cache(self._resolved, config)
            for override in overrides:
                _apply(override, config)
            self._fit_what_is_referred_to(config, notes)
            resolved = _resolved(config)
            OmegaConf.copy_cache(config, self._resolved)
        tuning = {key: resolved.pop(key) for key in _OF_TUNE if key in resolved}
        resolved["notes"] |= {name: resolved.pop(name) for name in notes}
        keys = [f"notes.{key}" if key.split(".")[0] in notes else key for key, _ in flatten(everything)]
        chosen = [key for key in keys if key.split(".")[0] not in _OF_TUNE and not key.endswith(STORED)]
        config_ = typed(resolved)
        if isinstance(source := config_.get("init_from"), str):
            config_["init_from"] = str(Path(source).expanduser().resolve())
        is_stored = any(key.endswith(STORED) for key in keys)
        if is_stored:
            _refuse_another_form(mine, config_)
        warn_of_unused(config_, [key for key in chosen if not is_stored or value_at(given, key) is not None])
        return Composed(config_, chosen + removed, tuning, hydra, config)

    def _fit_what_is_referred_to(self, config: DictConfig, notes: list[str]) -> None:
        written: Any = OmegaConf.to_container(config)
        open_keys = [key for key in FITTED if value_at(written, key) == AUTO]
        texts = " ".join(str(value) for _, value in flatten(written) if "${" in str(value))
        if self._fit is None or not any(
            re.search(rf"\b{key.rpartition('.')[2]}\s*[,}}]", texts) for key in open_keys
        ):
            return
        for key in open_keys:  # Until they are known, what depends on them must pass for a number.
            OmegaConf.update(config, key, 1)
        provisional = {
            key: value for key, value in _resolved(config).items() if key not in (*_OF_TUNE, *notes)
        }
        fitted = self._fit(typed(merged(provisional, nested((key, AUTO) for key in open_keys))))
        for key in open_keys:
            OmegaConf.update(config, key, value_at(fitted, key))

    def _tree(self, content: Config) -> DictConfig:
        """Jobs mostly share it, and a copy takes a third of the time."""
        if (key := repr(content)) not in self._trees:
            self._trees[key] = pickle.dumps(OmegaConf.create(content))
        return cast(DictConfig, pickle.loads(self._trees[key]))

    def hydra(self, overrides: Sequence[str]) -> DictConfig:
        with _as_bad_input():
            return self._from_files(overrides)[1]

    def _from_files(self, arguments: Sequence[str]) -> tuple[Config, DictConfig, list[Override]]:
        """What the files and the groups say, Hydra's own settings, and the rest of the overrides."""
        files, arguments = self.files(arguments), latest(arguments)
        for key in map(key_of, arguments):
            refuse_unused(key)
            if key.split(".")[0] in _OF_TUNE and not self._tuning:
                raise BadInput(f"{key} is a setting of the command tune")
        named = tuple(override for override in arguments if key_of(override) in _FILES)
        overrides = {override: parse(override) for override in arguments if override not in named}
        groups = [
            other
            for other, override in overrides.items()
            if override.is_hydra_override()
            or (files.is_group(override.key_or_group) and not isinstance(override.value(), dict))
        ]
        if (choice := (*named, *groups)) not in self._composed:
            mine, hydra = files.compose(groups)
            if picked := [
                group for group in groups if key_of(group) == "shaping"
            ]:  # It replaces the files' terms.
                names: Any = parse(picked[0]).value()
                terms = Files(files.folders, []).compose(picked)[0]["shaping"] if files.folders else names
                terms = [terms] if isinstance(terms, str) else terms or []
                mine["shaping"] = {name: term for name, term in mine["shaping"].items() if name in terms}
            self._composed[choice] = mine, hydra
        return *self._composed[choice], [
            override for other, override in overrides.items() if other not in groups
        ]

    @staticmethod
    def _is_kept(override: Override, selected: Collection[str], drop_unselected: bool) -> bool:
        section, term, *_ = [*override.key_or_group.split("."), None]
        if section != "shaping" or term is None or term in selected:
            return True
        if drop_unselected:
            return False
        choice = f"[{','.join([*selected, term])}]" if selected else term
        raise BadInput(f"{override.key_or_group} sets a term that is not selected: add shaping={choice}")


def _refuse_another_form(stored: Config, config: Config) -> None:
    """A run's config.yaml names the form of each term, so `reward.form` would change nothing."""
    form, terms = config["reward"]["form"], config["shaping"]
    if form != value_at(stored, "reward.form") and terms and terms.keys() <= stored["shaping"].keys():
        words = " ".join(f"shaping.{name}.form={form or 'raw'}" for name in terms)
        raise BadInput(f"reward.form: a run's config.yaml names the form of every term. Write {words}")


def _resolved(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


def _searched_folder(entry: str) -> Path:
    """`file://FOLDER`, a plain path, or `pkg://PACKAGE`."""
    scheme, _, place = entry.rpartition("://")
    folder = Path(place).expanduser()
    if scheme == "pkg":
        allow_local_imports(Path.cwd())
        with suppress(ImportError, TypeError):
            folder = next(Path(path) for path in import_module(place.replace("/", ".")).__path__)
    if scheme not in ("", "file", "pkg") or not folder.is_dir():
        raise BadInput(f"{_SEARCH_PATH}: {entry} is no folder or package")
    return folder


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, RecursionError) as error:
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
        key = f"{name}: " if (name := getattr(cause, "full_key", None)) else ""
        text = r" If ${ is meant as text, write \${" * isinstance(cause, OmegaConfBaseException)
        raise BadInput(f"{key}{str(cause or 'bad settings').splitlines()[0].rstrip('.')}.{text}") from None


def _with_matched_terms(mine: Config, overrides: Sequence[Override], is_picked: bool) -> Config:
    """A term that is named, and has no function, is a match of `reward.terms`. A run adds the other matches.

    `shaping=` replaces a file's terms, so its pattern then adds none. With none, the objective is the reward.
    """
    given = nested(
        (override.key_or_group, override.value()) for override in overrides if not override.is_delete()
    )
    pattern, terms, typed_terms = (
        value_at(merged(mine, given), "reward.terms"),
        mine["shaping"],
        given.get("shaping", {}),
    )
    if value_at(merged(mine, given), "tune.train"):  # The user's trainer computes the terms.
        pattern = pattern or "info.*"
    if is_picked and value_at(given, "reward.terms") is None:
        typed_terms = {name: typed_term for name, typed_term in typed_terms.items() if name in terms}
        unshaped = {} if terms else {"objective_scale": 1.0, "floor": None}
        mine = merged(mine, {"reward": {"terms": None} | unshaped}) if "reward" in mine else mine
    if not isinstance(pattern, str) or "*" not in pattern:
        return mine
    matches = {
        name: {"fn": pattern.replace("*", name)}
        if isinstance(term, dict)
        and not (
            term.keys() & {"fn", "potential", "_target_"} or (name in terms and name in options("shaping"))
        )
        else {}
        for name, term in merged(terms, typed_terms).items()
    }
    return mine | {"shaping": merged(matches, terms)}


def _defaults_for(mine: Config) -> Config:
    for key in ("env", "agent", "shaping"):
        if not isinstance(mine.get(key), dict):
            raise BadInput(f"every run needs one {key}: choose it with {key}=")
    defaults = group_defaults(mine)
    if "${" in str(env_id := mine["env"].get("id", defaults["env"]["id"])):
        env_id = OmegaConf.create(merged(defaults, mine)).env.id
    return with_presets(defaults, mine, str(env_id))


def _notes(mine: Config, defaults: Config, added: Collection[str], files: Files) -> list[str]:
    """The top-level keys of the user's own making. Any other key that is not known is refused."""
    text = str(mine)
    notes = [
        name
        for name in mine.keys() - defaults.keys() - set(_OF_TUNE)
        if name in added or files.is_group(name) or any(f"${{{name}{end}" in text for end in "}.")
    ]
    for key, value in flatten({name: mine[name] for name in mine if name not in (*notes, *_OF_TUNE)}):
        _check_key(key, value, defaults)
    return sorted(notes)


def _check_key(key: str, value: Any, node: Any) -> None:
    for name in key.split("."):
        if not isinstance(node, dict):
            raise BadInput(f"unknown setting {key}: {key.partition(f'.{name}')[0]} has no parts")
        if name not in node and name in _SECOND_DISCOUNT:
            raise BadInput(
                f"{key}: there is one discount for the learner, the shaping and the audit. Set gamma"
            )
        if name not in node and (_OPEN.match(key) or name == STORED):
            return
        if name not in node:
            term = key.removesuffix(f".{name}")
            takes_args = re.fullmatch(r"shaping\.[^.]+", term) and node.keys() & {"fn", "potential"}
            advice = (
                f" An argument of your function or class goes in {term}.args.{name}" if takes_args else ""
            )
            raise unknown(f"setting {key}", name, node, advice)
        node = node[name]
    if isinstance(node, dict) and not (isinstance(value, dict) or _OPEN.match(key)):
        raise BadInput(f"{key}={value}: set its parts, such as {key}.{next(iter(node), 'NAME')}=…")


def _unmarked(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    return {name: _unmarked(value) for name, value in tree.items() if name != STORED}


def _apply(override: Override, config: DictConfig) -> None:
    """As Hydra does. Where the keys are open, it does not matter whether a preset has set one."""
    key = override.key_or_group
    if not _OPEN.match(f"{key}.") or key == "agent":
        if override.is_delete():
            raise BadInput(f"~{key}: every run has this setting. Only keys of agent and env.kwargs can go")
    elif not override.is_delete():
        parent, _, last = key.rpartition(".")
        if last.isdigit() and int(last) in (OmegaConf.select(config, parent) or ()):  # A key may be a number.
            override = parse(word(parent, {int(last): override.value()}))
        override = replace(override, type=OverrideType.FORCE_ADD)
        if last == "schedule":  # The points of two schedules would make no third.
            OmegaConf.update(config, key, None, force_add=True)
    elif OmegaConf.select(config, key) is None:
        OmegaConf.update(config, key, override.value() or 0, force_add=True)
    ConfigLoaderImpl._apply_overrides_to_config([override], config)
