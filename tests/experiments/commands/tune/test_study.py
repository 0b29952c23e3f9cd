from pathlib import Path

import numpy as np
import optuna
import pytest
import yaml
from optuna.distributions import FloatDistribution

from experiments.commands.sweep.launch import Launcher
from experiments.commands.tune import runs
from experiments.commands.tune.study import Trial, is_below_median, suggested
from experiments.settings.composing import Composer, compose

LINE = (
    "tune env.id=MiniGrid-Empty-5x5-v0 steps=6144 eval.every=2048 eval.episodes=4 audit.enabled=false "
    "agent.n_epochs=1 shaping=potential search=mine.yaml tune.seeds=2 tune.fresh_seeds=2 "
    "tune.objective=auc tune.jobs=1 resume=true"
)
TINY = "steps=64 eval.episodes=1 audit.enabled=false tune.seeds=1 tune.fresh_seeds=1 tune.jobs=1 resume=true"
GOAL = """
import gymnasium as gym, numpy as np
class Goal(gym.Env):
    observation_space = gym.spaces.Dict({"x": gym.spaces.Box(0, 1, (1,))})
    action_space = gym.spaces.Discrete(2)
    def reset(self, **_): return {"x": np.zeros(1, "f")}, {}
    def step(self, action): return {"x": np.zeros(1, "f")}, 7.0, True, False, {"is_success": True}
gym.register("Goal-v0", Goal)
"""


def trials_in(folder):
    return optuna.load_study(study_name="tune", storage=f"sqlite:///{next(folder.glob('*.db'))}").trials


@pytest.mark.slow
def test_a_search_survives_failed_trials_resumes_and_reports_fresh_seeds(run):
    Path("mine.yaml").write_text(
        "agent: {learning_rate: {low: 1e-4, high: 1e-2, log: true}}\n"
        "shaping.potential.scale: [1, 1e300]\nshaping.rnd.scale: [1, 2]\n"
    )
    first = run(f"{LINE} tune.trials=3")
    done = run(f"{LINE} tune.trials=5 tune.jobs=2")
    folder = done.folder.parent
    assert done.folder == first.folder
    trials = trials_in(folder)
    assert len(trials) == 5
    outcomes = {(trial.params["shaping.potential.scale"], trial.state.name == "FAIL") for trial in trials}
    assert outcomes == {(1, False), (1e300, True)}

    outcome, best = run.json(folder / "tune.json"), yaml.safe_load(done.folder.read_text())
    assert outcome["picked_on"] == max(trial.value for trial in trials if trial.state.name == "COMPLETE")
    assert outcome["fresh"]["seeds"] == [1000, 1001]
    assert list(best["shaping"]) == ["potential"]
    curve = [row["eval/base_return"] for row in run.metrics(run("seed=1000", done.folder).folder)]
    assert abs(sum(curve) / 3 - outcome["fresh"]["scores"][0]) < 1e-12


@pytest.mark.slow
def test_a_search_stopped_in_its_first_trial_repeats_none_and_ends_when_all_are_tried(run, monkeypatch):
    Path("mine.yaml").write_text("agent.n_epochs: [1, 2, 3]")
    line = f"tune env=gym agent.n_steps=64 search=mine.yaml {TINY}"
    with monkeypatch.context() as patch:
        patch.setattr(Launcher, "launch", lambda *given: given[3].stop.touch())
        assert "resume=true continues" in run(line, status=1).out
    done = run(line)
    assert sorted(trial.params["agent.n_epochs"] for trial in trials_in(done.folder.parent)) == [1, 2, 3]
    assert len(list(done.folder.parent.glob("trials/*"))) == 3
    assert "ends after 3 trials" in done.out


@pytest.mark.slow
def test_dqn_is_searched_on_dict_observations_and_ranked_by_its_success_rate(run):
    Path("goal_task.py").write_text(GOAL)
    done = run(
        f"tune env=gym env.id=goal_task:Goal-v0 agent=dqn tune.objective=success_rate tune.trials=1 {TINY}",
        "agent.learning_starts=32",
    )
    outcome = run.json(done.folder.parent / "tune.json")
    assert "agent.n_steps" not in outcome["params"]
    assert outcome["picked_on"] == outcome["fresh"]["mean"] == 1


@pytest.mark.slow
def test_a_success_rate_is_refused_where_the_task_has_none(run):
    Path("mine.yaml").write_text("agent.n_epochs: [1, 2, 3]")
    done = run(f"tune env=gym agent.n_steps=64 search=mine.yaml tune.objective=success_rate {TINY}", status=2)
    assert "reports no success" in done.err


@pytest.mark.parametrize("params", [{"agent.n_epochs": 2}, {"shaping.potential.scale": 3.0}])
def test_the_best_of_a_search_from_a_runs_config_holds_only_settings(tmp_path, params):
    stored = compose(["env=mountaincar", "shaping=potential"])
    del stored["agent"]["ent_coef"]  # Today's preset must not put it back.
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(stored))
    search = runs.Runs(Composer(), [f"config={tmp_path}/config.yaml"], tmp_path, None)
    best = search.write_best(params)
    assert "_stored_" not in best.read_text()
    assert compose([f"config={best}"]) == search.config(params) != stored


def test_the_sampler_goes_where_the_best_trials_were():
    ranked = [{"x": x} for x in (0.9, 0.7, 0.5, 0.3, 0.1)]
    draws = [suggested({"x": FloatDistribution(0, 1)}, ranked, [], seed)["x"] for seed in range(20)]
    assert np.median(draws) > 0.7


def test_a_trial_is_pruned_by_its_mean_so_far_and_not_by_its_luckiest_seed():
    def trial(scores, state=optuna.trial.TrialState.COMPLETE):
        return Trial(0, {}, {}, state, [runs.Outcome(Path(), 1, score) for score in scores])

    complete = [trial([10] * 4), trial([10] * 4)]
    assert [is_below_median(trial([11, -100][:count]), complete) for count in (1, 2)] == [False, True]
    assert not is_below_median(trial([-100]), complete[:1])
