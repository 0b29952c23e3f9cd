"""What users stored with, and wrote against, the releases, from tests/data/released."""

import json
import pickletools
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

DATA = Path(__file__).parent / "data" / "released"
FOLDERS = {"c8724ef": DATA, "1aadaed": DATA / "1aadaed", "e02cd6f": DATA / "e02cd6f"}
COMMANDS = {name: yaml.safe_load((folder / "commands.yaml").read_text()) for name, folder in FOLDERS.items()}
RUNS = {name: release for release, commands in COMMANDS.items() for name in commands["runs"]}
OLDER_DEFAULTS = ("cartpole", "pendulum", "noisy_tv", "own")
each_run = pytest.mark.parametrize("name", RUNS)


def unpack(release):
    shutil.copytree(FOLDERS[release], ".", dirs_exist_ok=True)
    return COMMANDS[release]


def folder_of(name, seed):
    return next(Path("stored", name).glob(f"*seed{seed}*")).absolute()


def resumed(run, name, seed):
    """By the same command; or where the defaults have changed since, by the word that it then asks for."""
    commands = unpack(RUNS[name])
    line = f"{commands['runs'][name]['words']} {commands['common']} out=stored/{name} seed={seed}"
    if name not in OLDER_DEFAULTS:
        return run(line)
    assert f"type resume={folder_of(name, seed)}." in run(line, status=2).err
    return run(f"{line} resume={folder_of(name, seed)}" if seed else f"resume={folder_of(name, seed)}")


def assert_ends_as_released(run, name, folder):
    expected, last = json.loads(Path("resumed.json").read_text())[name], run.metrics(folder)[-1]
    del expected["time/seconds"]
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
def test_a_stored_config_trains_the_same_weights(run, name):
    unpack(RUNS[name])
    again = run(f"config={folder_of(name, 0)}/config.yaml out=again")
    assert torch.allclose(run.weights(again.folder), run.weights(folder_of(name, 0)), atol=1e-5)
    stored = run.json(folder_of(name, 0) / "result.json")
    if "fitted" not in stored:  # Its identity is that of the settings before they were fitted.
        assert again.json("result.json")["identity"] == stored["identity"]


@pytest.mark.slow
@each_run
def test_a_new_checkpoint_names_none_of_our_modules(run, name, stop_at):
    if name in ("shop_dqn", "wide_actions"):
        pytest.xfail("a user's Bonus is pickled whole, with the names of our classes")
    stop_at(unpack(RUNS[name])["runs"][name]["stop"])
    line = f"config={folder_of(name, 1)}/config.yaml out=again"
    saved = (run(line, status=1).folder / "checkpoint.pkl").read_bytes()
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert not [text for text in texts if text.startswith(("shaping.", "experiments.", "agents."))]
    assert_ends_as_released(run, name, run(line).folder)


@pytest.mark.slow
def test_a_study_from_older_defaults_goes_on_with_its_trials(run):
    commands = unpack("c8724ef")
    (before,) = Path("stored/tune").absolute().iterdir()
    line = f"{commands['tune']} {commands['common']} tune.trials=3 out=stored/tune"
    assert f"type resume={before}." in run(line, status=2).err
    assert "whole command" in run("tune", f"resume={before}", status=2).err
    done = run(f"{line} resume={before}")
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
    if name == "reward":  # Its task's defaults have changed since.
        assert f"type resume={folder}." in run(line, status=2).err
        line += f" resume={folder}"
        assert "start a new search" in run(f"{line} tune.fixed=[left]", status=2).err
    done = run(line)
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
