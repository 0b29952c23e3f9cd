"""The same words, given to real Hydra over the real files, mean the same."""

import shutil
from pathlib import Path

import hydra
import pytest
import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf

from experiments.commands.flags import take_flags
from experiments.commands.sweep.plan import plan
from experiments.settings import defaults
from experiments.settings.composing import compose
from experiments.settings.defaults import FOLDER

GLOBAL = "# @package _global_\n"
FILES = {
    "env/plain.yaml": "name: gym\nid: Plain-v0",
    "env/seeded.yaml": "name: gym\nid: Plain-v0\nkwargs: {level: '${seed}'}",
    "env/pole.yaml": "defaults: [gym]",
    "agent/brisk.yaml": "defaults: [ppo, _self_]\nlearning_rate: 0.01\nn_steps: 64",
    "shaping/both.yaml": "defaults: [count, rnd, _self_]\ncount: {scale: 3.0}",
    "experiment/a.yaml": GLOBAL + "steps: 111\ngamma: 0.5\nlabel: a${seed}",
    "experiment/b.yaml": GLOBAL + "defaults: [override /agent: dqn, override /shaping: [count]]\nsteps: 222",
    "size/small.yaml": GLOBAL + "steps: 5\nagent: {policy_kwargs: {net_arch: [4]}}",
    "eval/quick.yaml": "episodes: 2",
}


@pytest.fixture(autouse=True)
def folders(run, monkeypatch):
    presets = defaults.presets  # Real Hydra knows nothing of them, so the task Plain-v0 gets none.
    monkeypatch.setattr(
        defaults, "presets", lambda env, name: [] if name == "Plain-v0" else presets(env, name)
    )
    shutil.copytree(FOLDER, "real")
    for name, text in FILES.items():
        for folder in ("conf", "real"):
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)


def by_hydra(words, resolve=True):
    with hydra.initialize_config_dir(str(Path("real").absolute()), version_base="1.3"):
        config = OmegaConf.to_container(hydra.compose("config", words), resolve=resolve)
    own = {key: config.pop(key) for key in ("width",) if key in config}
    return config | {"notes": own}


def printed(run, *words):
    return yaml.safe_load(run("--cfg job", *words).out)


@pytest.mark.parametrize(
    "line",
    [
        "+experiment=a +size=small",
        "+size=small +experiment=a seed=3",
        "+experiment=b",
        "+experiment=b agent=brisk steps=7 +eval=quick",
        "env=seeded seed=4",
        "agent=brisk ~agent.n_steps ++agent.n_epochs=2 ++seed=2",
        "agent=brisk ~agent.n_steps=64 +env.kwargs.a={b:[1,2]}",
        "shaping=both shaping.rnd.scale=${shaping.count.scale}",
        "+width=32 +agent.policy_kwargs.net_arch=[${width},${width}] label=w${width}",
        "out=${oc.env:NOT_SET,here} +label=late",
        "label='\\${seed}' out='a\\${b}'",
    ],
)
def test_a_command_means_what_it_does_in_hydra(run, line):
    words = ["env=plain", *line.split()]
    assert printed(run, "--config-dir", "conf", "--resolve", *words) == by_hydra(words)
    assert printed(run, "--config-dir", "conf", *words) == by_hydra(words, resolve=False)


@pytest.mark.parametrize(
    "word", ["+experiment=typo", "experiment=a", "+seed=1", "width=3", "~agent.learning_rate=5", "+env=gym"]
)
def test_what_hydra_refuses_is_refused(run, word):
    with pytest.raises(HydraException):
        by_hydra([word])
    assert run("--cfg job --config-dir conf", word, status=2).err.startswith("Error: ")


@pytest.mark.parametrize(
    "line",
    [
        "+experiment=a,b seed=range(2)",
        "env=seeded seed=3,5",
        "steps=choice(1,2) +size=small",
        "agent=ppo,brisk",
    ],
)
def test_a_sweep_has_hydras_jobs(line):
    words = list({word.split("=")[0]: word for word in ["env=plain", *line.split()]}.values())
    (expected,) = BasicSweeper.split_arguments(OverridesParser.create().parse_overrides(words), None)
    jobs, _ = plan(take_flags(["--config-dir", "conf", *words])[1])
    assert [job.config for job in jobs] == list(map(by_hydra, expected))


def test_globs_a_files_own_sweep_and_one_time_for_all_jobs():
    Path("conf/experiment/grid.yaml").write_text(GLOBAL + "hydra: {sweeper: {params: {seed: '1,2'}}}")
    jobs, _ = plan(["config_dir=conf", "+experiment=glob([a,grid])", "out=${now:%f}"])
    assert [(job.config["steps"] == 111, job.config["seed"]) for job in jobs] == [(1, 0), (0, 1), (0, 2)]
    assert len({job.config["out"] for job in jobs}) == 1


@pytest.mark.parametrize(
    "defaults", ["[env: pole, _self_]", "[config, override env: pole]", "[override /env: pole]"]
)
def test_config_path_reads_the_folders_config_and_a_users_file_lies_above_the_presets(run, defaults):
    Path("conf/config.yaml").write_text("defaults: [env: plain, _self_]\nseed: 7")
    Path("conf/mine.yaml").write_text(f"defaults: {defaults}\ngamma: 0.5")
    assert [printed(run, "--config-path", "conf")[key] for key in ("seed", "gamma")] == [7, 0.99]
    config = printed(run, "-cp", "conf", "-cn", "mine", "agent=brisk")
    assert (config["env"]["id"], config["gamma"], config["agent"]["n_epochs"]) == ("CartPole-v1", 0.5, 20)
    assert (config["agent"]["learning_rate"], config["agent"]["n_steps"]) == (0.01, 64)
    assert config["seed"] == 7 * ("config" in defaults)


def test_the_flags_that_print(run):
    assert printed(run, "-p", "eval", "eval.episodes=3")["episodes"] == 3
    assert "n_jobs" in run("--cfg hydra -p hydra.launcher").out
    assert (
        printed(run, "-cd", "conf", "--resolve", "+size=small", "label=${hydra:runtime.choices.size}")[
            "label"
        ]
        == "small"
    )
    assert "Presets for this task: minigrid, doorkey" in run("--info").out


def test_an_escaped_label_stays_text_through_a_run_and_its_config(run):
    line = "env=mountaincar n_envs=2 steps=8 eval.episodes=1 audit.enabled=false resume=true"
    done = run(line, "label=\\${seed} ${seed}", "out=a\\${b}")
    assert (done.folder.parent.name, printed(run, "--resolve", done.folder / "config.yaml")["label"]) == (
        "a${b}",
        "${seed} 0",
    )
    assert run("evaluate", done.folder).json("evaluation.json")["length"] == 200
    assert "write \\${" in run(line, "label=${oops}", status=2).err


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize(
    "way", ["hydra.searchpath=[file://groups]", "hydra.searchpath=[pkg://groups]", "config=main.yaml"]
)
def test_groups_are_found_on_the_search_path_and_in_subfolders(run, way):
    write("groups/size/small.yaml", GLOBAL + "steps: 123")
    write("groups/robots/legged/go.yaml", GLOBAL + "n_envs: 7")
    write("main.yaml", "hydra: {searchpath: ['file://groups']}\nseed: 0")
    config = compose([way, "+size=small", "+robots=legged/go"])
    assert (config["steps"], config["n_envs"]) == (123, 7)


def test_two_dicts_for_one_key_are_merged():
    words = ["env=gym", "+env.kwargs={a:1}", "+env.kwargs={b:2}"]
    assert compose(words)["env"]["kwargs"] == plan(words)[0][0].config["env"]["kwargs"] == {"a": 1, "b": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "tips"),
    [
        ("-cd groups +experiment=two", [2]),
        ("train -m -cd groups +experiment=one,two", [1, 2]),
        ("-m seed=0,1 +hydra.job.env_set.TIP=${hydra:job.num}", [0, 1]),
        (
            "-m seed=5 +hydra.job.env_set.TIP=${seed} hydra/launcher=submitit_local "
            "hydra.launcher.submitit_folder=${out}/logs",
            [5],
        ),
    ],
)
def test_each_job_gets_its_own_variables(run, quirks, monkeypatch, line, tips):
    monkeypatch.setenv("TIP", "9")
    for name, tip in (("one", 1), ("two", 2)):
        write(f"groups/experiment/{name}.yaml", GLOBAL + f"hydra: {{job: {{env_set: {{TIP: '{tip}'}}}}}}")
    run(f"{line} env=gym env.id=quirks.py:Tip steps=64 eval.episodes=1 audit.enabled=false")
    assert sorted(run.json(folder / "result.json")["eval"]["base_return"] for folder in run.runs()) == tips


def test_a_run_is_not_resumed_or_scored_under_other_variables(run, quirks, monkeypatch):
    monkeypatch.setenv("TIP", "9")
    line = "env=gym env.id=quirks.py:Tip steps=64 eval.episodes=1 audit.enabled=false"
    folder = run(f"{line} +hydra.job.env_set.TIP=2.5").folder
    assert "2.5" not in str(run.json(folder / "result.json")["env_set"])
    for other in (f"{line} resume=true", f"-m {line} resume=true", f"resume={folder}"):
        assert "another value of TIP" in run(f"{other} +hydra.job.env_set.TIP=1", status=2).err
    monkeypatch.setenv("TIP", "9")
    assert "variable TIP" in run(f"evaluate {folder}", status=2).err
    monkeypatch.setenv("TIP", "2.5")
    assert run(f"evaluate {folder}").json("evaluation.json")["base_return"] == 2.5
