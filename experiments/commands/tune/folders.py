"""The folder of a search: making it, and finding it again."""

from pathlib import Path

from experiments.commands.tune.space import OF_A_REWARD, Tuning, distributions, tuning_of
from experiments.errors import BadInput
from experiments.settings.composing import Composed, Composer, least_settings
from experiments.settings.defaults import options
from experiments.settings.fingerprints import source_hashes
from experiments.settings.overrides import key_of
from experiments.settings.roles import role_of
from experiments.settings.stored import read_record, read_stored
from experiments.settings.tree import Config
from experiments.storage import run_folder
from experiments.storage.earlier import Earlier, Stored, cannot_tell, comparable, refuse_changes

SETTINGS = "settings.yaml"


def _name(composed: Composed, entries: Config) -> str:
    """That of the study's file. It is all that the releases up to 1aadaed recorded of a search."""
    tuning, config = tuning_of(composed), composed.config
    described = {"space": repr(distributions(entries)), "seeds": tuning.seeds, "objective": tuning.objective}
    identity = run_folder.identity(config | described, source_hashes(config))
    return f"study-{identity}{'.db' if entries else '.reward'}"


def _asked(composed: Composed, entries: Config) -> Config:
    """A shipped search is the same search, whatever its ranges have become."""
    tuning, search = tuning_of(composed), composed.tuning.get("search")
    is_shipped = search in (None, "reward", *options("search"))
    return {"search": search if is_shipped else entries} | _kept(tuning)


def _kept(tuning: Tuning) -> Config:
    """What may not change while a search goes on. The trainer is known by its name and its file's content."""
    kept = tuning.model_dump(mode="json", include={"seeds", "objective", "fixed", "ranges"})
    if tuning.train:
        kept["train"] = [
            tuning.train.rpartition(":")[2],
            *source_hashes({"env": {"make": tuning.train}}).values(),
        ]
    return {key: sorted(value) if key == "fixed" else value for key, value in kept.items() if value}


def create(composed: Composed, entries: Config) -> Path:
    folder = run_folder.new_folder(composed.config["out"], "tune")
    record = {"format": run_folder.FORMAT, "asked": _asked(composed, entries)}
    record |= {"tune": tuning_of(composed).model_dump(), "search": entries or "reward"}
    run_folder.write_yaml(folder / SETTINGS, composed.config)
    run_folder.write_json(
        folder / "study.json", record | run_folder.origin(folder, composed.config, composed.chosen)
    )
    (folder / _name(composed, entries)).touch()
    return folder


def _trials(folder: Path) -> list[Stored]:
    files = sorted(folder.glob("trials/*-trial_*/config.yaml"))
    return [Stored(file.parent, read_stored(file)) for file in files]


def find(composed: Composed, entries: Config) -> Path | None:
    out, asked = Path(composed.config["out"]).expanduser().absolute(), _asked(composed, entries)
    studies = sorted(out.glob(f"*/study-*{'.db' if entries else '.reward'}"), reverse=True)
    studies = [file for file in studies if not any(run.changed for run in _trials(file.parent))]
    recorded = (
        file.with_name(SETTINGS) for file in studies if read_record(file.parent).get("asked") == asked
    )
    if found := Earlier(recorded).find(composed.config, composed.chosen):
        return found.folder
    older = [
        file for file in studies if not (file.with_name(SETTINGS).exists() or asked.keys() & OF_A_REWARD)
    ]
    for file in (file for file in older if file.name == _name(composed, entries)):
        return file.parent
    for file in older:
        if (base := _base_of(file.parent, composed.config)) is not None:
            keys = [key for key in composed.chosen if key not in entries]
            if not Stored(file.parent, base).differences(comparable(composed.config), keys):
                raise cannot_tell(file.parent, ())
    return None


def _base_of(folder: Path, typed: Config) -> Config | None:
    """The settings of a search that did not record them: its first trial's, less what a search varies."""
    first = min(_trials(folder), key=lambda run: (run.config["seed"], run.config["label"]), default=None)
    if first is None:
        return None
    varied = "label", *(("shaping", "audit") if any(folder.glob("study-*.reward")) else ())
    return first.config | {key: typed[key] for key in varied}


def composer_of(folder: Path, overrides: list[str]) -> Composer:
    """For `resume=FOLDER`. The `overrides` may ask for more trials, and for no other search."""
    for run in _trials(folder):
        refuse_changes(run, run.config)
    if not (folder / SETTINGS).exists():
        if all(role_of(key_of(override)).changes == "nothing" for override in overrides):
            raise BadInput(f"an earlier release made {folder}: type its whole command, with resume=FOLDER")
        typed = (composed := Composer(tuning=True)(overrides)).config
        for key in _kept(tuning_of(composed)).keys() & OF_A_REWARD:
            raise BadInput(
                f"the trials in {folder} were chosen without tune.{key}: start a new search for it"
            )
        base = _base_of(folder, typed)
        if base is not None:
            refuse_changes(Stored(folder, base), Composer(base, tuning=True)(overrides).config)
        return Composer(base, tuning=True)
    stored = Stored(folder, read_stored(folder / SETTINGS))
    own = {key: stored.record[key] for key in ("tune", "search")}
    composer = Composer(least_settings(stored.config, stored.record["chosen"]) | own, tuning=True)
    composed = composer(overrides)
    refuse_changes(stored, composed.config)
    asked, kept = stored.record["asked"], _kept(tuning_of(composed))
    for key in sorted((asked.keys() | kept.keys()) - {"search"}):
        if kept.get(key) != asked.get(key):
            changed = ", with its file as it was" if key == "train" else ""
            raise BadInput(f"{folder} has tune.{key}={own['tune'].get(key)}, which must stay{changed}")
    return composer
