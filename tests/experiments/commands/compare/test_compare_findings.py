import csv
import json

import numpy as np
import pytest


def outcome(lab):
    summary = lab.compare()
    group = next(group for group in summary["groups"] if group["shaping"])
    return group, summary["tasks"][0]["answer"]


def test_a_higher_final_return_helps(lab, capsys):
    lab.seeds([0.1, 0.2, 0.3, 0.4, 0.5])
    lab.seeds([0.6, 0.7, 0.7, 0.7, 0.8], shaped=True)
    group, answer = outcome(lab)
    assert (group["probability_of_improvement"], group["p_final"]) == pytest.approx((1, 2 / 252))
    assert answer.startswith("“potential” helped.") and "ends higher" in capsys.readouterr().out


def test_sooner_helps_when_both_end_equal(lab, capsys):
    lab.seeds([1] * 5, solved_at=[600, 700, 800, 900, 900])
    lab.seeds([1] * 5, solved_at=[100, 200, 200, 300, 400], shaped=True)
    group, answer = outcome(lab)
    assert (group["effect"], group["probability_of_improvement"]) == ("helped", 0.5)
    printed = capsys.readouterr().out
    assert "helped" in answer and "learns sooner" in printed and "ends higher" not in printed


@pytest.mark.parametrize(
    ("scores", "solved_at", "changes", "effect"),
    [
        ([0.99] * 4, 100, {}, "too_few_seeds"),
        ([0.91, 0.93, 0.96, 0.97, 0.99], 500, {}, "unclear"),
        ([0.95] * 5, 100, {"eval.every": 10}, "unclear"),
        ([0.91] * 5, 100, {}, "mixed"),
        ([0.1] * 5, 100, {}, "hurt"),
    ],
)
def test_no_help_is_claimed_without_evidence(lab, scores, solved_at, changes, effect):
    lab.seeds([0.95] * 5, solved_at=[500] * 5)
    lab.seeds(scores, solved_at=[solved_at] * 5, shaped=True, changes=changes)
    group, answer = outcome(lab)
    assert group["effect"] == effect
    assert "helped" not in answer
    assert ("Too few seeds" in answer) == (effect == "too_few_seeds")
    assert "“potential” helped" not in (lab.out / "report.html").read_text()


def test_one_lucky_variant_among_many_is_not_a_finding(lab):
    lab.seeds([0.1, 0.2, 0.3, 0.4, 0.5])
    lab.seeds([0.45, 0.6, 0.7, 0.7, 0.8], shaped=True)
    assert outcome(lab)[0]["effect"] == "helped"
    for scale in 2, 3, 4:
        lab.seeds([0.1, 0.2, 0.3, 0.4, 0.5], shaped=True, changes={"shaping.potential.scale": scale})
    group, _ = outcome(lab)
    assert (group["effect"], group["p_final"]) == ("unclear", pytest.approx(4 * 4 / 252))


def test_runs_that_never_reach_the_threshold_count(lab):
    lab.seeds([1, 1, 1, 0.5, 0.5], solved_at=[100, 200, 700, 100, 100])
    lab.seeds([1, 1, 0.5, 0.5], solved_at=[100] * 4, shaped=True)
    groups = lab.groups()
    assert [seed["steps_to_threshold"] for seed in groups["none"]["seeds"]] == [100, 200, 700, None, None]
    assert (groups["none"]["steps_to_threshold"], groups["none"]["reached"]) == (700, 3)
    assert (groups["potential"]["steps_to_threshold"], groups["potential"]["reached"]) == (None, 2)
    assert lab.groups(threshold=0.5)["none"]["steps_to_threshold"] == 100


def test_hacking_is_flagged_and_never_ranked(lab):
    noise, ramp = np.random.default_rng(0).normal(0, 0.01, (2, 100)), np.linspace(0, 1, 100)
    for seed, (base, shaped) in enumerate([(0, 100), (1, 100), (0, 0), (-1, 100)]):
        train = list(zip(base * ramp + noise[0], shaped * ramp + noise[1], strict=True))
        lab.run(0, shaped=True, seed=seed, train=train, verdict="no_guarantee")
    lab.run(0.5)
    groups = lab.groups()
    assert list(groups) == ["none", "potential"]
    assert [seed["flagged"] for seed in groups["potential"]["seeds"]] == [True, False, False, True]
    assert groups["potential"]["seeds"][0]["shaped_return"] == pytest.approx(100, abs=0.1)


def test_a_run_whose_evaluation_rose_is_not_flagged(lab):
    train = [(0.8 - i / 25, i) for i in range(20)]
    lab.run(0.45, shaped=True, train=train, verdict=None)
    lab.run(0, shaped=True, seed=1, train=train, verdict=None)
    assert [seed["flagged"] for seed in lab.groups()["potential"]["seeds"]] == [False, True]


def test_the_first_episodes_to_end_are_no_measure_of_the_start(lab):
    # Four copies succeed early, and the other 60 time out together. Then the agent does better than that.
    log = [(1, 0.8, 1.0)] * 4 + [(60, 0, 1.5)] + [(20, 0.4, 2 + i / 2) for i in range(15)]
    rows = [
        {"env_step": 50 * i, "train/episodes": n, "train/base_return": base, "train/shaped_return": shaped}
        for i, (n, base, shaped) in enumerate(log, 1)
    ]
    for seed, copies in enumerate(
        [64, 1]
    ):  # With one copy, the early successes were the policy's true worth.
        metrics = (
            lab.run(0, shaped=True, seed=seed, changes={"n_envs": copies}, verdict=None) / "metrics.jsonl"
        )
        metrics.write_text("\n".join(map(json.dumps, [*rows, {"env_step": 1000, "eval/base_return": 0}])))
    assert {label: group["flagged"] for label, group in lab.groups().items()} == {
        "potential n_envs=1": 1,
        "potential n_envs=64": 0,
    }


def test_the_headline_names_harm_as_well_as_help(lab):
    lab.seeds([0.4, 0.5, 0.5, 0.5, 0.6])
    lab.seeds([0.7] * 5, shaped=True, changes={"label": "good"})
    lab.seeds([0.1] * 5, changes={"label": "bad", "shaping.count.scale": 1})
    lab.compare()
    header = (lab.out / "report.html").read_text().split("<header>")[1].split("</header>")[0]
    assert "“good” helped. “bad” did harm." in header


def test_an_exploit_is_evidence_for_the_verdict(lab):
    lab.run(shaped=True, verdict="no_guarantee")
    lab.audit("no_guarantee", exploit={"found": False})
    exploit = {
        "found": True,
        "loss": 33.0,
        "interval": [30, 36],
        "blame": {"potential": 1.0},
        "safe_scale": 0.25,
    }
    exploit["best_for_shaped"] = {"base_value": 37.5, "shaped_value": 900, "base_return": 41}
    (lab.audit("no_guarantee", exploit=exploit) / "audit.html").touch()
    group, answer = outcome(lab)
    assert group["exploit_found"] and "The audit found a way to exploit “potential”." in answer
    page = (lab.out / "report.html").read_text()
    assert "It loses 33.0 [30.0, 36.0]" in page and "37.5" in page
    assert 'href="../my%20runs%20%C3%A9/audit003/audit.html"' in page


def limit(value, bound=1.0):
    return {"value": value, "met": value <= bound, "price": -0.5, "max": bound}


def constrained(lab, score, heat, wear=(0.5,) * 5, **kwargs):
    for seed, values in enumerate(zip(heat, wear, strict=True)):
        limits = dict(zip(("heat", "wear"), map(limit, values), strict=True))
        lab.run(score + seed / 100, seed=seed, limits=limits, **kwargs)


def test_a_seed_that_clearly_violates_a_constraint_counts_against_its_variant(lab):
    """The first has each IQM within its bound. The second has a seed that is only just beyond."""
    constrained(lab, 9, [0, 0, 0, 0, 3], [0, 2, 0, 0, 0], changes={"agent.learning_rate": 1})
    constrained(lab, 5, [0, 0, 0, 0, 1.05], changes={"agent.learning_rate": 2})
    summary = lab.compare()
    assert [(round(group["iqm"], 2), group["limits_broken"]) for group in summary["groups"]] == [
        (5.02, ""),
        (9.02, "heat wear"),
    ]
    assert (
        "“none learning_rate=2” alone, of 2 settings, meets its constraints." in summary["tasks"][0]["answer"]
    )
    with (lab.out / "summary.csv").open() as stream:
        row = list(csv.DictReader(stream))[1]
    assert [row[f"limits.wear.{key}"] for key in ("max", "price", "seeds_violating")] == ["1.0", "-0.5", "1"]
    assert (
        "wear NOT met: 0 (max 1), multiplier -0.5; violated by seed 1"
        in (lab.out / "report.html").read_text()
    )


def test_no_sentence_names_a_winner_that_violates_a_constraint(lab):
    constrained(lab, 1, [2] * 5)
    for scale in 1, 2:
        constrained(lab, 5 * scale, [2] * 5, shaped=True, changes={"shaping.potential.scale": scale})
    (task,) = lab.compare()["tasks"]
    assert task["answer"].startswith("No variant meets its constraints.")
    assert not {"helped", "best", "first"} & set(task["answer"].replace(".", "").split())
    assert [best["clear"] for best in task["best_settings"]] == [False]
    assert r"\textbf" not in (lab.out / "summary.tex").read_text()


def test_across_tasks_a_constraint_comes_before_the_score(lab):
    for task, heat in ("A", 0), ("B", 2):
        constrained(lab, 1, [0] * 5, changes={"env.id": task})
        constrained(lab, 5, [heat] * 5, shaped=True, changes={"env.id": task})
    variants = lab.compare()["across"]["variants"]
    assert [(variant["label"], variant["broken_on"]) for variant in variants] == [
        ("none", []),
        ("potential", ["B"]),
    ]


def test_an_exact_audit_that_changes_the_objective_has_found_an_exploit(lab):
    lab.run(shaped=True, verdict="no_guarantee")
    lab.audit("changed", regret_share=1.0)
    assert outcome(lab)[0]["exploit_found"]


def test_a_label_names_the_form_and_a_guaranteed_run_is_not_flagged(lab):
    lab.run(0, changes={"shaping.rnd.form": "grm"}, train=[(0, i) for i in range(20)])
    lab.run(changes={"shaping.count.form": "raw"})
    assert {label: group["flagged"] for label, group in lab.groups().items()} == {
        "rnd form=grm": 0,
        "count": 0,
    }


def test_any_variant_can_be_the_baseline(lab, run):
    lab.seeds([1, 2, 3, 4, 5])
    for scale, first in (1, 11), (2, 21):
        lab.seeds(range(first, first + 5), shaped=True, changes={"shaping.potential.scale": scale})
    summary = run("compare", lab.runs, "baseline=potential scale=1", "figures=false").json("summary.json")
    assert [group["effect"] for group in summary["groups"]] == ["helped", None, "hurt"]
    assert (
        "“potential scale=2” beat “potential scale=1”. “none” did worse than" in summary["tasks"][0]["answer"]
    )
    assert "potential scale=2" in run("compare", lab.runs, "baseline=rnd", status=2).err


def test_any_logged_metric_is_compared_and_called_neither_help_nor_harm(lab):
    for seed in range(5):
        lab.run(seed=seed)
        lab.run(seed=seed, shaped=True, train=[(0, 100 * i + seed) for i in range(20)])
    first = lab.compare(metric="train/shaped_return")["groups"][0]
    assert (first["label"], first["iqm"], first["effect"]) == ("potential", 1802, "higher")
