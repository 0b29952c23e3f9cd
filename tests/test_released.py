"""What users stored with, and wrote against, the release c8724ef. tests/data/released holds it."""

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
COMMANDS = yaml.safe_load((DATA / "commands.yaml").read_text())
each_run = pytest.mark.parametrize("name", COMMANDS["runs"])


@pytest.fixture(autouse=True)
def stored(run):
    shutil.copytree(DATA, run.folder, dirs_exist_ok=True)


def command(name, seed):
    return f"{COMMANDS['runs'][name]['words']} {COMMANDS['common']} out=stored/{name} seed={seed}"


def folder_of(name, seed):
    return next(Path("stored", name).glob(f"*seed{seed}*")).absolute()


@pytest.mark.slow
@each_run
def test_a_finished_run_is_found_and_evaluates_to_its_stored_returns(run, name):
    found = run(command(name, 0))
    assert (found.folder, "already finished" in found.out) == (folder_of(name, 0), True)
    returns = run("evaluate", found.folder).json("evaluation.json")["returns"]
    assert returns == pytest.approx(found.json("result.json")["eval"]["returns"], rel=1e-4)


@each_run
def test_an_interrupted_run_ends_as_it_did_with_the_release(run, name):
    done = run(command(name, 1))
    assert done.folder == folder_of(name, 1)
    assert f"Resuming from step {COMMANDS['runs'][name]['stop']}" in done.out
    expected, last = json.loads(Path("resumed.json").read_text())[name], run.metrics(done.folder)[-1]
    del expected["time/seconds"]
    assert {key: last[key] for key in expected} == pytest.approx(expected, rel=1e-3, abs=1e-5)
    assert run(f"compare stored/{name} figures=false").json("summary.json")["groups"][0]["n"] == 2


@pytest.mark.slow
@each_run
def test_a_stored_config_trains_the_same_weights(run, name):
    again = run(f"config={folder_of(name, 0)}/config.yaml out=again")
    assert torch.allclose(run.weights(again.folder), run.weights(folder_of(name, 0)), atol=1e-5)
    assert again.json("result.json")["identity"] == run.json(folder_of(name, 0) / "result.json")["identity"]


@pytest.mark.slow
@each_run
def test_a_new_checkpoint_names_none_of_our_modules(run, name, stop_at):
    stop_at(COMMANDS["runs"][name]["stop"])
    line = f"config={folder_of(name, 1)}/config.yaml out=again"
    saved = (run(line, status=1).folder / "checkpoint.pkl").read_bytes()
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert not [text for text in texts if text.startswith(("shaping.", "experiments.", "agents."))]
    expected, last = json.loads(Path("resumed.json").read_text())[name], run.metrics(run(line).folder)[-1]
    del expected["time/seconds"]
    assert {key: last[key] for key in expected} == pytest.approx(expected, rel=1e-3, abs=1e-5)


@pytest.mark.slow
def test_a_study_goes_on_with_its_trials(run):
    (before,) = Path("stored/tune").iterdir()
    done = run(f"{COMMANDS['tune']} {COMMANDS['common']} tune.trials=3 out=stored/tune")
    assert done.folder.parent == before.absolute()
    assert len(list(before.glob("trials/*"))) == 3
    assert "Trial 2" in done.out and "Trial 0 complete" not in done.out


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
def test_a_script_gives_the_same_figures_and_loads_its_dumped_terms(monkeypatch):
    monkeypatch.syspath_prepend(DATA)
    script, expected = runpy.run_path("library.py"), json.loads(Path("library.json").read_text())
    venv = script["shaped"]()
    venv.load_terms(Path("terms.pkl").read_bytes())
    np.testing.assert_allclose(script["rewards"](venv), expected.pop("restored"), atol=1e-6)
    for key, figures in script["figures"]().items():
        assert figures == pytest.approx(expected[key], abs=1e-5)
