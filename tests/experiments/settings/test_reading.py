"""Files and words as users really write them."""

import json
from pathlib import Path

import pytest
import yaml

from experiments.errors import BadInput
from experiments.settings import overrides
from experiments.settings.composing import compose, options, readings
from experiments.settings.files import read_mapping
from experiments.settings.schema import Settings, checked
from experiments.training.agent import checked_agent

TINY = "env=mountaincar n_envs=1 steps=8 eval.episodes=1 audit.enabled=false"


def printed(run, *words):
    return yaml.safe_load(run("--cfg job", *words).out)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a=b é.JSON", "c.YAML"])
def test_json_with_tabs_and_an_emoji_in_any_file(run, encoding, name):
    Path(name).write_text(json.dumps({"label": "go 🚀", "steps": 1e3}, indent="\t"), encoding)
    for word in (name, f"config={name}"):
        assert [printed(run, word)[key] for key in ("label", "steps")] == ["go 🚀", 1000]


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("seed: 010", "seed", 10),
        ("seed: 08", "seed", 8),
        ("steps: 1e6", "steps", 1e6),
        ("steps: 1:30", "steps", "1:30"),
        ("label: 1", "label", "1"),
        ("label: 1.10", "label", "1.10"),
        ("label: no", "label", "no"),
        ("label: 2020-01-01", "label", "2020-01-01"),
        ('{"label": 1}', "label", "1"),
        ('label: "\\uD83D\\uDE80"', "label", "🚀"),
    ],
)
def test_a_value_in_a_file_means_what_it_does_on_the_command_line(run, text, key, expected):
    Path("mine.yaml").write_text(text)
    assert compose({"config": "mine.yaml"})[key] == expected


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(10))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BOMB.encode(), "limit of 1,000,000"),
        (b"a: " + b"[" * 3000 + b"]" * 3000, "100 deep"),
        (b'{"a": ' + b"[" * 3000 + b"]" * 3000 + b"}", "100 deep"),
        (b"a: &a [*a]", "holds itself"),
        ("label: café".encode("latin-1") + b" x", "not UTF-8"),
        (b"seed: 1\nseed: 2", "duplicate key seed"),
        (b'{"seed": 1, "seed": 2}', "duplicate key seed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_by_its_cause(tmp_path, content, cause):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_mapping(tmp_path / "mine.yaml", "config")


def test_paths_need_no_quoting_and_choices_sweep():
    words = ["env.kwargs.file=data/year=2020/é a.csv", "study=my é.yaml", "env.id=choice(a-v0, b-v1)"]
    assert list(overrides.parse(words, sweep=True).values()) == [
        ["data/year=2020/é a.csv"],
        ["my é.yaml"],
        ["a-v0", "b-v1"],
    ]


def test_a_target_other_than_the_terms_own_is_refused(run):
    Path("mine.yaml").write_text("shaping: {subgoal: {_target_: shaping.Progress}}")
    assert "shaping.subgoal._target_" in run("config=mine.yaml", status=2).err


def test_a_stored_config_takes_nothing_from_todays_presets_but_for_what_is_chosen_anew(run):
    stored = compose({"env": "gym", "shaping": "intrinsic"}, released=True)
    del stored["shaping"]["intrinsic"]["new_share"]
    Path("stored.yaml").write_text(yaml.safe_dump(stored))
    again = printed(run, "stored.yaml")
    assert (again["agent"], again["shaping"]["intrinsic"]["new_share"]) == (stored["agent"], None)
    assert (
        printed(run, "stored.yaml", "agent=dqn")["agent"] == compose({"env": "gym", "agent": "dqn"})["agent"]
    )


@pytest.mark.parametrize("env_id", ["MiniGrid-DoorKey-16x16-v0", "MountainCar-v0", "Hopper-v5"])
def test_an_id_with_no_version_gets_its_preset_and_a_released_run_is_still_found(env_id):
    today, released = readings({"env": "gym", "env.id": env_id[:-3]})
    assert today | {"env": None} == compose({"env": "gym", "env.id": env_id}) | {"env": None}
    assert (released["steps"], released["n_envs"]) == (100_000, 1) != (today["steps"], today["n_envs"])


@pytest.mark.parametrize("name", options("preset"))
def test_every_preset_gives_valid_settings_for_each_of_its_agents(name):
    from experiments.settings.composing import shipped

    preset = shipped("preset", name)
    target = preset["for"][-1].replace("*", "1")
    task = (
        {"env": target}
        if target in options("env")
        else {"env": "minigrid" if "Grid" in target or "TV" in target else "gym", "env.id": target}
    )
    for agent in preset.keys() & set(options("agent")) or ["ppo"]:
        settings = checked(Settings, compose(task | {"agent": agent}))
        assert checked_agent(settings)["learning_rate"]


@pytest.mark.parametrize(
    "words",
    [
        "shaping=episodic_count shaping.episodic_count.event_weight=3",
        "shaping=count shaping.count.delay=10",
        "shaping=rnd shaping.rnd.anneal_share=0.2",
        "shaping=count shaping.count.form=bampf shaping.count.bound=2",
        "env=bandit env.engine=reference",
        "env=bandit env.kwargs.a=1",
        "env=mdp env.id=Mine-v0",
        "env.processes=2",
        "agent.tensorboard_log=logs",
        "agent.verbose=1",
        "agent.sde_sample_freq=4",
        "label=${seed}",
        "out=runs/${now:%H}",
    ],
)
def test_a_setting_that_is_not_read_is_named(run, words):
    *others, key = [word.partition("=")[0] for word in words.split()]
    assert f"Warning: {key}" in run(f"--cfg job {words}").err
    assert not run("--cfg job", *words.split()[: len(others)]).err


def test_what_a_run_ignores_or_will_not_learn_from_is_said(run):
    done = run(f"{TINY} agent=dqn hydra.run.dir=x")
    assert "hydra.run.dir has no effect" in done.err and "no update" in done.out
    assert not run(f"config={done.folder}/config.yaml").err
    assert "no update" not in run(f"{TINY} agent=dqn agent.learning_starts=2").out


def test_hydras_flags(run):
    Path("conf/env").mkdir(parents=True)
    Path("conf/env/swing.yaml").write_text("name: gym\nid: Pendulum-v1\n")
    Path("conf/mine.yaml").write_text("defaults: [config, override env: swing, _self_]\nseed: 7\n")
    config = printed(
        run, "--resolve", "--config-dir", "conf", "--config-name", "mine", "~agent.n_steps", "+trial=3"
    )
    assert (config["env"]["id"], config["seed"], config["notes"]) == ("Pendulum-v1", 7, {"trial": 3})
    assert (config["agent"]["learning_rate"], "n_steps" in config["agent"]) == (1e-3, False)
    assert yaml.safe_load(run("--cfg", "-c", "job", "-p", "eval", "+eval.episodes=3").out)["episodes"] == 3
    assert "Presets for this task: minigrid, doorkey" in run("--info").out


def test_wandbs_variable_for_the_project_lies_below_the_command_line(monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "theirs")
    assert [compose(typed)["wandb"]["project"] for typed in ({}, {"wandb.project": "typed"})] == [
        "theirs",
        "typed",
    ]
