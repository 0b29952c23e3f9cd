import pytest


@pytest.mark.parametrize(
    "change",
    [
        {"env.objective": "info.x"},
        {"env.time_limit": "terminate"},
        {"env.id": "Empty"},
        {"env.kwargs.size": 5},
    ],
)
def test_tasks_are_never_pooled_or_compared(lab, change):
    lab.run()
    lab.run(shaped=True, changes=change)
    summary = lab.compare()
    assert len({task["name"] for task in summary["tasks"]}) == 2
    assert [group["baseline"] for group in summary["groups"]] == [None, None]


def test_an_edited_file_makes_another_task_or_variant(lab):
    for seed, digest in enumerate(["aaa", "bbb"]):
        lab.run(shaped=True, seed=seed, sources={"shaping.potential.fn": digest})
        lab.run(seed=seed, changes={"env.id": "Mine"}, sources={"env.id": digest})
    assert [(group["task"]["name"], group["label"]) for group in lab.compare()["groups"]] == [
        ("DoorKey", "potential fn@aaa"),
        ("DoorKey", "potential fn@bbb"),
        ("Mine id@aaa", "none"),
        ("Mine id@bbb", "none"),
    ]


def test_irrelevant_settings_and_spellings_are_pooled(lab):
    lab.run(shaped=True)
    changes = {"out": "x", "wandb.mode": "offline", "env.engine": "reference", "agent.learner": "stock"}
    lab.run(shaped=True, seed=1, changes=changes | {"eval.every": 0, "shaping.potential.scale": 1})
    assert {label: group["n"] for label, group in lab.groups().items()} == {"potential": 2}


def test_labels_show_only_what_differs(lab):
    lab.run()
    lab.run(changes={"agent.name": "dqn", "agent.learning_rate": 0.1, "agent.tau": 1})
    lab.run(changes={"shaping.count": {"form": "raw", "scale": 3}})
    lab.run(shaped=True)
    lab.run(shaped=True, changes={"shaping.potential.scale": 0.1})
    expected = {"ppo none", "dqn none", "ppo count", "ppo potential scale=1", "ppo potential scale=0.1"}
    assert set(lab.groups()) == expected


def test_one_label_on_two_settings_is_not_pooled(lab):
    lab.run(changes={"label": "plain"})
    for seed, scale in enumerate([1, 2]):
        lab.run(shaped=True, seed=seed, changes={"label": "mine", "shaping.potential.scale": scale})
    assert set(lab.groups()) == {"plain", "mine (scale=1)", "mine (scale=2)"}


def test_the_baseline_is_the_closest_with_the_same_agent_and_steps(lab):
    lab.run(changes={"label": "slow"})
    lab.run(changes={"label": "fast", "agent.learning_rate": 0.1})
    lab.run(shaped=True, changes={"label": "a", "agent.learning_rate": 0.1})
    lab.run(shaped=True, changes={"label": "b", "env.levels": 5})
    lab.run(shaped=True, changes={"label": "c", "steps": 2000})
    lab.run(shaped=True, changes={"label": "d", "agent.name": "dqn"})
    groups = lab.groups()
    assert [groups[label]["baseline"] for label in "abcd"] == ["fast", "slow", None, None]
    assert [groups[label]["baseline_differs_in"] for label in "ab"] == [[], ["env.levels"]]


def test_the_weakest_verdict_of_the_runs_is_shown(lab):
    for seed, verdict in enumerate(["guaranteed", "no_guarantee", "not_refuted", None]):
        lab.run(shaped=True, seed=seed, verdict=verdict)
    assert lab.groups()["potential"]["verdict"] == "no_guarantee"


@pytest.mark.parametrize(
    ("changes", "digest", "verdict"),
    [
        ({"env.engine": "reference", "env.levels": 3}, "aaa", "kept_here"),
        ({}, "bbb", "no_guarantee"),
        ({"gamma": 0.5}, "aaa", "no_guarantee"),
        ({"shaping.potential.scale": 2}, "aaa", "no_guarantee"),
        ({"env.normalize_reward": True}, "aaa", "no_guarantee"),
    ],
)
def test_only_a_matching_full_audit_overrides_the_runs(lab, changes, digest, verdict):
    lab.run(shaped=True, verdict="no_guarantee", sources={"shaping.potential.fn": "aaa"})
    lab.audit("kept_here", changes, sources={"shaping.potential.fn": digest})
    assert lab.groups()["potential"]["verdict"] == verdict


def test_runs_that_disagree_on_a_module_are_not_seeds_of_one_variant(lab):
    for seed, modules in enumerate(
        [{"sim.rules": "aaa"}, {"sim.rules": "aaa", "lazy": "x"}, {"sim.rules": "bbb"}]
    ):
        lab.run(shaped=True, seed=seed, modules=modules)
    lab.run(modules={"sim.rules": "aaa"})
    lab.run(seed=1)  # from a release that recorded none
    groups = lab.groups()
    assert {label: (group["n"], group["baseline_differs_in"]) for label, group in groups.items()} == {
        "none sim.rules@aaa": (2, []),
        "potential sim.rules@aaa": (2, []),
        "potential sim.rules@bbb": (1, ["module.sim.rules#sha256"]),
    }


def test_an_audit_of_other_code_does_not_speak_for_a_run(lab):
    lab.run(shaped=True, verdict="no_guarantee", modules={"helper": "aaa"})
    lab.audit("kept_here", modules={"helper": "bbb"})
    assert lab.groups()["potential"]["verdict"] == "no_guarantee"
