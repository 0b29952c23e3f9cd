from pathlib import Path

import optuna
import yaml

LINE = (
    "tune env.id=MiniGrid-Empty-5x5-v0 steps=6144 eval.every=2048 eval.episodes=4 audit.enabled=false "
    "shaping=potential search=mine.yaml tune.seeds=2 tune.fresh_seeds=2 "
    "tune.objective=auc tune.jobs=1 resume=true"
)


def test_a_search_survives_failed_trials_resumes_and_reports_fresh_seeds(run):
    Path("mine.yaml").write_text(
        "agent: {learning_rate: {low: 1e-4, high: 1e-2, log: true}}\n"
        "shaping.potential.scale: [1, 1e300]\nshaping.rnd.scale: [1, 2]\n"
    )
    first = run.apart(f"{LINE} tune.trials=4")
    done = run.apart(f"{LINE} tune.trials=5 tune.jobs=2")
    folder = done.folder.parent
    assert done.folder == first.folder
    trials = optuna.load_study(study_name="tune", storage=f"sqlite:///{next(folder.glob('*.db'))}").trials
    assert len(trials) == 5
    assert {(trial.params["shaping.potential.scale"], trial.state.name) for trial in trials} == {
        (1, "COMPLETE"),
        (1e300, "FAIL"),
    }

    outcome, best = run.json(folder / "tune.json"), yaml.safe_load(done.folder.read_text())
    assert outcome["picked_on"] == max(trial.value for trial in trials if trial.value is not None)
    assert outcome["fresh"]["seeds"] == [1000, 1001]
    assert "shaping.rnd.scale" not in best
    curve = [row["eval/base_return"] for row in run.metrics(run("seed=1000", done.folder).folder)]
    assert abs(sum(curve) / 3 - outcome["fresh"]["scores"][0]) < 1e-12
