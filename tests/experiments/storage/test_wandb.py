import json
import subprocess
import sys
from collections import Counter
from unittest.mock import Mock

import pytest
import wandb
import yaml

from experiments.pictures.of_a_run import draw
from experiments.settings.composing import compose
from experiments.settings.defaults import FOLDER
from experiments.training.experiment import build

pytestmark = pytest.mark.slow

SHORT = "env.id=MiniGrid-Empty-5x5-v0 steps=8192 eval.every=4096 eval.episodes=4"
TINY = "env.id=MiniGrid-Empty-5x5-v0 steps=2048 eval.episodes=1 audit.enabled=false"


@pytest.fixture
def started(monkeypatch):
    """The W&B runs that were begun, each with the arguments `given` to it."""
    runs = []

    def init(**given):
        runs.append(Mock(given=given, summary={}, dir="files"))
        return runs[-1]

    monkeypatch.setattr(wandb, "setup", Mock())
    monkeypatch.setattr(wandb, "init", init)
    return runs


def history(folder):
    (offline,) = folder.glob("wandb/offline-run-*")
    command = [sys.executable, "-m", "wandb", "leet", "history", offline, "--keys", "*"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(text)["rows"], next(offline.glob("*.wandb")).read_bytes()


def test_without_credentials_the_folder_is_mirrored_offline(run):
    done = run.apart(f"{SHORT} shaping=potential wandb.mode=auto label=mine", stdin=subprocess.DEVNULL)
    rows, raw = history(done.folder)
    *rows, media = ({key: value for key, value in row.items() if key[0] != "_"} for row in rows)
    rates, logged = [row.pop("time/steps_per_second") for row in rows], run.metrics(done.folder)
    assert rows == logged and rates[0] == logged[0]["env_step"] / logged[0]["time/seconds"]
    assert media == {"env_step": 8192} and b"media/maps" in raw and b"media/video" in raw
    assert {file.suffix for file in done.folder.glob("wandb/offline-*/files/media/*/media/*")} == {
        ".gif",
        ".png",
    }
    assert "wandb sync" in done.out
    assert b"mine seed 0" in raw and b"MiniGrid-Empty-5x5-v0" in raw


def test_each_job_of_a_sweep_is_its_own_run_in_its_variants_group(run):
    run.apart(f"-m {SHORT} shaping=potential shaping.potential.scale=1,2 wandb.mode=offline")
    assert len(run.runs()) == 2
    for folder in run.runs():
        scale = yaml.safe_load((folder / "config.yaml").read_text())["shaping"]["potential"]["scale"]
        rows, raw = history(folder)
        assert sum("train/episodes" in row for row in rows) == len(run.metrics(folder))
        assert f"potential shaping.potential.scale={scale}".encode() in raw


def test_a_failure_does_not_lose_the_run(run, monkeypatch):
    def fail(*args, **kwargs):
        raise ConnectionError("no service")

    monkeypatch.setattr(wandb, "setup", fail)
    done = run(f"{SHORT} wandb.mode=offline")
    assert "no service" in done.out
    assert done.json("result.json")["status"] == "finished"


@pytest.mark.parametrize("pick", [0, -1])
def test_the_command_that_a_sweep_agent_would_build(run, pick):
    sweep = yaml.safe_load((FOLDER / "wandb_sweep.yaml").read_text())
    assert sweep["command"] == ["${env}", "${interpreter}", "${program}", "${args_no_hyphens}"]
    assert (FOLDER.parent / sweep["program"]).is_file()
    choices = {
        key: entry.get("values") or [entry.get("value", entry.get("min"))]
        for key, entry in sweep["parameters"].items()
    }
    done = run(SHORT, *(f"{key}={values[pick]}" for key, values in choices.items()))
    assert sweep["metric"]["name"] == "eval/base_return"
    assert sweep["metric"]["name"] in run.metrics(done.folder)[-1]


def test_every_panel_names_a_metric_that_runs_log(run):
    spec = (run("dashboard").folder / "workspace.json").read_text()
    logged = set().union(*run.metrics(run(f"{SHORT} shaping=[potential,subgoal,learned,progress]").folder))
    panels = [
        panel["config"]
        for section in json.loads(spec)["section"]["panelBankConfig"]["sections"]
        for panel in section["panels"]
    ]
    logged.update(*run.metrics(run("env=gym env.id=Pendulum-v1 agent=sac steps=128 eval.episodes=1").folder))
    named = {name for panel in panels if "xAxis" in panel for name in (panel["xAxis"], *panel["metrics"])}
    assert named - logged == {"time/steps_per_second"} and {"eval/success_rate", "train/entropy_loss"} < named
    assert "media/video" in spec and "media/maps" in spec


def test_groups_tell_tasks_and_forms_apart(run, started):
    for words in (
        "shaping=count",
        "shaping=count reward.form=grm",
        "shaping=[count,potential] env=mountaincar",
    ):
        run(f"{words} steps=2048 eval.episodes=1 audit.enabled=false wandb.mode=offline")
    assert [each.given["group"] for each in started] == [
        "MiniGrid-DoorKey-8x8-v0: count form=anneal",
        "MiniGrid-DoorKey-8x8-v0: count form=grm",
        "MountainCar-v0: count+potential count.form=anneal",
    ]


def test_a_simulator_that_cannot_draw_lacks_only_the_video(run, started, line):
    folder = run(f"{line} env.position=[0,0] wandb.mode=offline").folder
    assert set(started[0].log.call_args.args[0]) == {"env_step", "media/maps"} and not any(
        folder.glob("*.gif")
    )


@pytest.mark.parametrize(("seconds", "runs", "is_drawn"), [(5.0, 1, False), (50.0, 50, True)])
def test_a_sweeps_pictures_get_a_share_of_its_time(run, tmp_path, seconds, runs, is_drawn):
    draw(build(compose(TINY.split())), tmp_path, seconds, runs)
    assert [(tmp_path / name).exists() for name in ("maps.png", "policy.gif")] == [is_drawn] * 2


def test_the_workspace_keeps_tasks_and_settings_apart_and_a_resumed_run_counts_once(run, started, stop_at):
    (runset,) = run("dashboard").json("workspace.json")["section"]["runSets"]
    keys = [key["name"].removesuffix(".value") for key in runset["grouping"]]
    quick = f"{TINY} shaping=potential wandb.mode=offline"
    for change in "seed=1", "shaping.potential.scale=2", "env.time_limit=terminate":
        run(quick, change)
    stop_at(64)
    run(quick, "resume=true", status=1)
    stop_at(-1)
    run(quick, "resume=true")
    wanted = [(each["key"]["name"], each["value"]) for each in runset["filters"]["filters"]]
    assert wanted == [("status", "finished"), ("state", "running")]
    counted = [each for each in started if each.summary["status"] == "finished"]
    groups = Counter(tuple(each.given["config"][key] for key in keys) for each in counted)
    assert (len(started), sorted(groups.values())) == (5, [1, 1, 2])
    assert len({group[0] for group in groups}) == 2


def test_wandbs_variables_are_obeyed_unless_our_key_is_set(run, started, monkeypatch, tmp_path):
    variables = {
        "PROJECT": "p",
        "ENTITY": "e",
        "RUN_GROUP": "g",
        "NAME": "n",
        "TAGS": "a, b",
        "DIR": str(tmp_path),
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    run(f"{TINY} wandb.mode=offline")
    run(f"{TINY} wandb.mode=offline wandb.project=shaping-lab wandb.entity=us label=mine")
    theirs, ours = (
        [each.given[key] for key in ("project", "entity", "group", "name", "dir")] for each in started
    )
    assert theirs == ["p", "e", "g", "n", str(tmp_path)]
    assert ours == ["shaping-lab", "us", "g", "MiniGrid-Empty-5x5-v0: mine seed 0", str(tmp_path)]
    assert started[0].given["tags"] == ["a", "b", "MiniGrid-Empty-5x5-v0", "ppo", "none"]


def test_the_typed_mode_beats_wandbs_variable(run, started, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)  # Nothing connects: `init` is a mock.
    run(f"{TINY} wandb.mode=online")
    assert wandb.setup.call_args.args[0].mode == "online"


def test_jobs_do_not_share_a_run_id(run, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "one")
    run.apart(f"-m {TINY} seed=0,1 wandb.mode=offline")
    assert len({file.name for file in run.folder.rglob("*.wandb")}) == 2
