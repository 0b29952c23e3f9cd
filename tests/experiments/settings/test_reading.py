"""Files and words as users really write them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from experiments.errors import BadInput
from experiments.settings import overrides as grammar
from experiments.settings.composing import Composer, compose
from experiments.settings.defaults import options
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
    assert compose(["mine.yaml"])[key] == expected


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(10))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BOMB.encode(), "limit of 1,000,000"),
        (b"a: " + b"[" * 3000 + b"]" * 3000, "nesting depth"),
        (b"a: " + b"[" * 200 + b"]" * 200, "100 deep"),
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
    jobs = grammar.jobs(words, Composer().files([]).loader)
    assert [list(grammar.values(job).values()) for job in jobs] == [
        ["data/year=2020/é a.csv", "my é.yaml", name] for name in ("a-v0", "b-v1")
    ]


def test_a_target_other_than_the_terms_own_is_refused(run):
    Path("mine.yaml").write_text("shaping: {subgoal: {_target_: shaping.Progress}}")
    assert "shaping.subgoal._target_" in run("config=mine.yaml", status=2).err


def test_a_stored_config_takes_nothing_from_todays_presets_but_for_what_is_chosen_anew(run):
    stored = compose(["env=gym", "shaping=intrinsic", "~agent.n_steps"])
    del stored["shaping"]["intrinsic"]["new_share"]
    Path("stored.yaml").write_text(yaml.safe_dump(stored))
    again = printed(run, "stored.yaml")
    assert (again["agent"], again["shaping"]["intrinsic"]["new_share"]) == (stored["agent"], None)
    assert printed(run, "stored.yaml", "agent=dqn")["agent"] == compose(["env=gym", "agent=dqn"])["agent"]


@pytest.mark.parametrize("env_id", ["MiniGrid-DoorKey-16x16-v0", "MountainCar-v0", "Hopper-v5"])
def test_an_id_with_no_version_gets_its_preset(env_id):
    short, whole, plain = (
        compose(["env=gym", f"env.id={it}"]) | {"env": 0} for it in (env_id[:-3], env_id, "X")
    )
    assert short == whole != plain


def test_a_preset_is_only_for_the_task_that_it_was_made_for():
    assert compose(["env=gym", "env.id=mine.py:Hopper"])["agent"] == compose(["env=gym", "env.id=X"])["agent"]
    assert compose(["env=gym", "env.id=bandit"])["gamma"] == 0.99
    assert compose(["env=gym"])["env"]["threshold"] == 475
    for change in ("env.objective=info.x", "env.kwargs.max_episode_steps=9", "env.wrappers=[a.B]"):
        assert compose(["env=gym", change])["env"]["threshold"] is None


@pytest.mark.parametrize("name", options("preset"))
def test_every_preset_gives_valid_settings_for_each_of_its_agents(name):
    from experiments.settings.defaults import shipped

    preset = shipped("preset", name)
    target = preset["for"][-1].replace("*", "1")
    task = (
        {"env": target}
        if target in options("env")
        else {"env": "minigrid" if "Grid" in target or "TV" in target else "gym", "env.id": target}
    )
    for agent in preset.keys() & set(options("agent")) or ["ppo"]:
        settings = checked(
            Settings, compose([*(f"{key}={it}" for key, it in task.items()), f"agent={agent}"])
        )
        assert checked_agent(settings)["learning_rate"]


@pytest.mark.parametrize(
    "words",
    [
        "shaping=episodic_count shaping.episodic_count.event_weight=3",
        "shaping=count shaping.count.delay=10",
        "shaping=rnd shaping.rnd.anneal_share=0.2",
        "env.processes=2",
        "agent.sde_sample_freq=4",
    ],
)
def test_a_setting_that_is_not_read_is_named(run, words):
    *others, key = [word.partition("=")[0] for word in words.split()]
    assert f"Warning: {key}" in run(f"--cfg job {words}").err
    assert not run("--cfg job", *words.split()[: len(others)]).err


@pytest.mark.parametrize(
    "word", ["agent.verbose=1", "agent.tensorboard_log=x", "hydra.run.dir=x", "env=bandit env.kwargs.a=1"]
)
def test_a_setting_that_no_run_would_read_is_refused(run, word):
    assert re.search("no effect|takes no id or kwargs", run(f"{TINY} {word}", status=2).err)


def test_a_stored_config_opens_with_keys_that_were_taken_and_ignored(run):
    folder = run(f"{TINY} resume=true").folder
    config = yaml.safe_load((folder / "config.yaml").read_text())
    config["agent"] |= {"verbose": 1, "tensorboard_log": "logs"}
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"seed": "0"}))
    assert run(f"{TINY} resume=true").folder == folder == run(f"config={folder}/config.yaml").folder
    assert run("evaluate", folder).json("evaluation.json")["length"] == 200


def test_values_are_typed_once(run):
    Path("quoted.yaml").write_text(
        'seed: "0"\nsteps: "1e3"\nagent: {learning_rate: "1e-3", decay_rate: "false"}\n'
        'shaping: {no: {fn: info.a, scale: "0.2"}, off: {fn: info.b}, 1: {fn: info.c}}\nenv.kwargs.name: "0"'
    )
    config = compose(["env=gym", "quoted.yaml"])
    assert (config["seed"], config["steps"], config["env"]["kwargs"]) == (0, 1000, {"name": "0"})
    assert (config["agent"]["learning_rate"], config["agent"]["decay_rate"]) == (1e-3, False)
    assert {name: term["scale"] for name, term in config["shaping"].items()} == {"1": 1, "no": 0.2, "off": 1}


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("agent.n_steps: 8\nagent: {n_steps: 16}", "agent.n_steps twice"),
        ("env: {kwargs: {a: 1}}\nenv.kwargs.a: 2", "env.kwargs.a twice"),
        ("env: gym\nenv.name: mdp", "env.name twice"),
        ("env: {kwargs: {1: a, 01: b}}", "duplicate key 1"),
        ("agent:\n\tn_steps: 8", "line 2 is indented with a tab"),
    ],
)
def test_a_file_that_is_ambiguous_or_has_a_tab_is_refused(run, text, hint):
    Path("mine.yaml").write_text(text)
    assert hint in run("--cfg job mine.yaml", status=2).err


def test_the_learning_rate_can_be_removed_under_a_preset_that_decays():
    rate = checked_agent(checked(Settings, compose(["env=gym", "~agent.learning_rate"])))["learning_rate"]
    assert (rate(1), rate(0.5)) == pytest.approx((3e-4, 1.5e-4))


def test_wandbs_variable_for_the_project_lies_below_the_command_line(monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "theirs")
    assert [compose(typed)["wandb"]["project"] for typed in ([], ["wandb.project=typed"])] == [
        "theirs",
        "typed",
    ]


def test_an_empty_file_does_not_train_the_defaults(run):
    Path("mine.yaml").write_text("# Nothing yet.\n")
    assert "config=mine.yaml is empty" in run("config=mine.yaml", status=2).err
