"""What users stored with, and wrote against, the releases, from tests/data/released."""

import json
import pickletools
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from experiments.settings.stored import read_stored
from experiments.storage.earlier import comparable

DATA = Path(__file__).parent / "data" / "released"
FOLDERS = {"c8724ef": DATA, "1aadaed": DATA / "1aadaed", "e02cd6f": DATA / "e02cd6f"}
COMMANDS = {name: yaml.safe_load((folder / "commands.yaml").read_text()) for name, folder in FOLDERS.items()}
RUNS = {name: release for release, commands in COMMANDS.items() for name in commands["runs"]}
OLDER_DEFAULTS = ("cartpole", "pendulum", "noisy_tv", "own", "dqn", "sac")
# A user's Bonus is now evaluated as it was trained, and a vectorized env with all of training's envs.
CORRECTED = {
    "shop_dqn": ("eval/terms/habit",),
    "wide_actions": ("eval/terms/habit",),
    "vectorized": ("eval/base_return", "eval/discounted_base_return"),
}
each_run = pytest.mark.parametrize("name", RUNS)


def unpack(release):
    shutil.copytree(FOLDERS[release], ".", dirs_exist_ok=True)
    return COMMANDS[release]


def folder_of(name, seed):
    return next(Path("stored", name).glob(f"*seed{seed}*")).absolute()


def resumed(run, name, seed):
    """By the same command; or where the defaults have changed since, by the one that it then prints."""
    commands = unpack(RUNS[name])
    line = f"{commands['runs'][name]['words']} {commands['common']} out=stored/{name} seed={seed}"
    if name not in OLDER_DEFAULTS:
        return run(line)
    command = run(line, status=2).err.splitlines()[-1]
    return run.paste(command) if seed else run(f"resume={folder_of(name, seed)}")


def assert_ends_as_released(run, name, folder):
    expected, last = json.loads(Path("resumed.json").read_text())[name], run.metrics(folder)[-1]
    for key in ("time/seconds", *CORRECTED.get(name, ())):
        del expected[key]
    # The means over episodes are now taken alike from every env.
    expected = {
        key: it
        for key, it in expected.items()
        if key.startswith("eval/") or not key.endswith(("return", "length"))
    }
    assert {key: last[key] for key in expected} == pytest.approx(expected, rel=1e-3, abs=1e-5)


@pytest.mark.slow
@each_run
def test_a_finished_run_is_found_and_evaluates_to_its_stored_returns(run, name):
    found = resumed(run, name, 0)
    assert (found.folder, "already finished" in found.out) == (folder_of(name, 0), True)
    returns = run("evaluate", found.folder).json("evaluation.json")["returns"]
    assert returns == pytest.approx(found.json("result.json")["eval"]["returns"], rel=1e-4)


@each_run
def test_an_interrupted_run_ends_as_it_did_with_the_release(run, name):
    done = resumed(run, name, 1)
    assert done.folder == folder_of(name, 1)
    assert f"Resuming from step {COMMANDS[RUNS[name]]['runs'][name]['stop']}" in done.out
    assert_ends_as_released(run, name, done.folder)
    assert run(f"compare stored/{name} figures=false").json("summary.json")["groups"][0]["n"] == 2


@pytest.mark.slow
@each_run
def test_a_stored_config_trains_the_same_experiment(run, name):
    unpack(RUNS[name])
    again = run(f"config={folder_of(name, 0)}/config.yaml out=again")
    old, new = (read_stored(folder / "config.yaml") for folder in (folder_of(name, 0), again.folder))
    assert comparable(new) == comparable(old)


@pytest.mark.slow
@each_run
def test_a_new_checkpoint_names_none_of_our_modules(run, name, stop_at):
    stop_at(unpack(RUNS[name])["runs"][name]["stop"])
    line = f"config={folder_of(name, 1)}/config.yaml out=again"
    saved = (run(line, status=1).folder / "checkpoint.pkl").read_bytes()
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert not [text for text in texts if text.startswith(("shaping.", "experiments.", "agents."))]
    assert run(line).json("result.json")["status"] == "finished"


@pytest.mark.slow
def test_a_study_from_older_defaults_goes_on_with_its_trials(run):
    commands = unpack("c8724ef")
    (before,) = Path("stored/tune").absolute().iterdir()
    line = f"{commands['tune']} {commands['common']} tune.trials=3 out=stored/tune"
    command = run(line, status=2).err.splitlines()[-1]
    assert "whole command" in run("tune", f"resume={before}", status=2).err
    done = run.paste(command)
    assert "Trial 2" in done.out and "Trial 0 complete" not in done.out
    configs = [yaml.safe_load(file.read_text()) for file in before.glob("trials/*/config.yaml")]
    assert [(config["gamma"], config["n_envs"]) for config in configs] == [(0.99, 1)] * 3


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS["1aadaed"]["searches"])
def test_a_stopped_search_is_finished_with_the_runs_that_it_has(run, name):
    commands = unpack("1aadaed")
    (folder,) = Path("stored", name).absolute().iterdir()
    trials = set(folder.glob("trials/*"))
    page = run(f"compare {folder} figures=false").json("summary.json")
    assert page["tasks"][0]["best_settings"] == []
    line = f"{commands['searches'][name]} {commands['common']} out=stored/{name}"
    command = run(line, status=2).err.splitlines()[-1]  # The defaults have changed since.
    if name == "reward":
        assert "start a new search" in run.paste(command, "tune.fixed=[left]", status=2).err
    done = run.paste(command)
    assert (done.folder.parent, run.json(folder / "tune.json")["fresh"]["failed"]) == (folder, 0)
    assert all(run.json(trial / "result.json")["steps"] for trial in trials)


@pytest.mark.slow
def test_a_stopped_reward_search_on_optuna_is_finished_with_the_runs_that_it_has(run):
    commands = unpack("e02cd6f")
    (folder,) = Path("stored/optuna_reward").absolute().iterdir()
    trained = {model: model.read_bytes() for model in folder.glob("trials/*/model.zip")}
    done = run(f"{commands['searches']['optuna_reward']} {commands['common']} out=stored/optuna_reward")
    assert (done.folder.parent, run.json(folder / "tune.json")["fresh"]["failed"]) == (folder, 0)
    assert len(trained) == 2
    assert all(model.read_bytes() == before for model, before in trained.items())


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
def test_a_script_gives_the_same_figures_and_loads_its_dumped_terms(run, monkeypatch):
    unpack("c8724ef")
    monkeypatch.syspath_prepend(DATA)
    script, expected = runpy.run_path("library.py"), json.loads(Path("library.json").read_text())
    venv = script["shaped"]()
    venv.load_terms(Path("terms.pkl").read_bytes())
    np.testing.assert_allclose(script["rewards"](venv), expected.pop("restored"), atol=1e-6)
    for key, figures in script["figures"]().items():
        assert figures == pytest.approx(expected[key], abs=1e-5)
