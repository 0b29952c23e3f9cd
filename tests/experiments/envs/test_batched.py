"""A batched simulator gives what the same task gives as single environments."""

import shutil
import sys
from contextlib import closing
from pathlib import Path

import batches
import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

import agents
from experiments.envs.catalog import build_task
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.late_resets import SkipResets
from experiments.training.loop import _Trainer
from experiments.training.wrappers import training_stack
from shaping import PotentialShaping, audit
from shaping.envs.batch import Batch

MODES = ["NextStep", "SameStep", "Disabled"]
TRACK = "env=batched env.make=track.py:Track"
SMALL = "n_envs=4 steps=256 agent.n_steps=16 agent.batch_size=32 eval.episodes=4 eval.every=0"
TERMS = (
    "shaping=[near,all,time,episodic_count] shaping.near.potential=track.py:near "
    "shaping.all.fn=track.py:sees_all shaping.time.fn=info.parts.time shaping.time.form=grm "
    "shaping.episodic_count.form=raw env.objective=info.speed"
)
NEAR = "shaping=[near] shaping.near.potential=track.py:near"


@pytest.fixture(autouse=True)
def track(run):
    shutil.copy(batches.__file__, "track.py")


def stack_of(line):
    settings = checked(Settings, compose(line.split()))
    return training_stack(settings, build_task(settings))


def played(line, script):
    """For each copy, what each term paid and what the policy saw, on the steps that were no reset."""
    stack, (steps, n) = (
        stack_of(f"{line} {TERMS} env.normalize_obs=false n_envs={len(script.T)}"),
        script.shape,
    )
    rows, at = [[] for _ in range(n)], np.zeros(n, int)
    with closing(stack.outermost) as venv:
        obs = venv.reset()
        while at.min() < steps:
            after, _, dones, moved = venv.step(script[at % steps, range(n)])
            for copy in range(n):
                if moved.step.resetting is None or not moved.step.resetting[copy]:
                    last = moved[copy].get("terminal_observation", after[copy])
                    cut = moved[copy].get("TimeLimit.truncated", False)
                    rows[copy].append(
                        [*stack.shaped.last_rewards[:, copy], *obs[copy], *last, dones[copy], cut]
                    )
                    at[copy] += 1
            obs = after
    assert stack.shaped.manager.steps == at.sum()
    return np.array([each[:steps] for each in rows], float)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("maker", ["Track", "gathered"])
def test_each_term_is_paid_as_on_single_environments(mode, maker):
    script, seen = (
        (np.random.default_rng(0).random((60, 3)) < 0.65).astype(int),
        "env.observe=seen env.frame_stack=2",
    )
    truth = played(f"env=gym env.id=track.py:Single {seen}", script)
    assert 0 < truth[..., -1].sum() < truth[..., -2].sum()  # Some episodes are cut, and some terminate.
    assert np.array_equal(
        played(f"env=batched env.make=track.py:{maker} env.kwargs.mode={mode} {seen}", script), truth
    )


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_tensors_are_taken_and_given(mode):
    script, line = np.ones((12, 2), int), f"{TRACK} env.observe=seen env.kwargs.mode={mode}"
    script[::3, 1] = 0
    assert np.array_equal(played(f"{line} env.kwargs.tensors=true", script), played(line, script))


def test_a_potential_is_paid_its_worked_values():
    stack = stack_of(f"{TRACK} env.kwargs.mode=SameStep {NEAR} gamma=0.5 n_envs=1")
    stack.outermost.reset()
    assert [stack.outermost.step(np.ones(1, int))[1][0] for _ in range(3)] == pytest.approx(
        [0.55, 0, 1 - 2.2]
    )


@pytest.mark.parametrize(
    "agent",
    [
        "agent.n_steps=16",
        "agent.n_steps=16 agent.learner=stock",
        "agent=recurrent_ppo agent.n_steps=16 agent.policy_kwargs.lstm_hidden_size=4",
        "agent=dqn agent.learning_starts=32 agent.buffer_size=400",
    ],
)
def test_a_late_reset_reaches_no_learner_and_no_count(run, monkeypatch, agent):
    """Real steps last as long as the clock runs, and a dead one starts from a clock at its limit."""
    learned, end, real = [], SkipResets._on_rollout_end, []

    def look(self):
        end(self)
        buffer = self._replay or self.model.rollout_buffer
        learned.extend(buffer.observations[: buffer.pos].ravel())

    def count(self, on_step=_Trainer._on_step):
        resetting = self._experiment.stack.engine.resetting
        real.append(4 - (0 if resetting is None else resetting.sum()))
        return on_step(self)

    monkeypatch.setattr(SkipResets, "_on_rollout_end", look)
    monkeypatch.setattr(_Trainer, "_on_step", count)
    done = run(
        f"{TRACK} env.kwargs.uneven=true env.observe=clock env.objective=info.one n_envs=4 steps=300 "
        f"eval.episodes=2 eval.every=0 env.normalize_obs=false agent.batch_size=32 {agent}"
    )
    # Even copies end on their first step, at a clock of 1. Odd ones pass it once in 20 steps.
    assert 20 not in learned and 19 in learned and learned.count(1) < 0.1 * len(learned)
    assert min(real) < 4 and 300 <= sum(real) == done.json("result.json")["steps"] < 304
    rows = [row for row in run.metrics(done.folder) if "train/base_return" in row]
    assert rows and all(row["train/base_return"] == row["train/length"] for row in rows)


@pytest.mark.parametrize("mode", MODES)
def test_evaluation_takes_as_many_episodes_from_each_copy(run, mode):
    words = f"env.kwargs.mode={mode} env.kwargs.uneven=true env.objective=info.one eval.episodes=600"
    scores = run(f"{TRACK} {SMALL} {words}").json("result.json")["eval"]
    assert (scores["base_return"], scores["success_once"], len(scores["returns"])) == (10.5, 0, 600)


@pytest.mark.slow
def test_every_command_works_on_a_simulator_that_can_be_made_once(run):
    line = (
        f"env=batched env.make=track.py:once env.observe=seen {SMALL} agent.learning_rate=0.01 steps=2048 "
        "shaping=[left] shaping.left.fn=track.py:left gamma=0.9"
    )
    run.apart(f"-m {line} eval.every=1024 shaping.left.scale=0,2")
    groups = run("compare runs figures=false").json("summary.json")["groups"]
    assert [group["iqm"] for group in groups] == [1, 0]
    trained = next(each for each in run.runs() if run.json(each / "result.json")["eval"]["base_return"] == 1)
    assert sum("eval/base_return" in row for row in run.metrics(trained)) > 1
    assert run.apart("evaluate", trained).json("evaluation.json")["returns"] == [1] * 4
    report = run.apart(f"audit {line} audit.search_steps=3000", status=3).json("audit.json")
    assert report["exploit"]["found"] and report["exploit"]["blame"] == {"left": 1}
    Path("search.yaml").write_text("shaping.left.scale: [0]")
    search = "search=search.yaml tune.trials=1 tune.seeds=1 tune.fresh_seeds=1 audit.enabled=false out=tuned"
    assert run.json(run.apart(f"tune {line} {search}").folder.with_name("tune.json"))["fresh"]["mean"] == 1


def test_it_resumes_and_evaluating_changes_no_weight(run, stop_at):
    line = f"{TRACK} env.kwargs.mode=Disabled env.kwargs.fault=seedless env.normalize_obs=true {SMALL} {NEAR}"
    assert run.weights(run(line).folder).equal(run.weights(run(f"{line} eval.every=64").folder))
    stop_at(100)
    stopped = run(f"{line} out=more", status=1).folder
    stop_at(None)
    result = run(f"resume={stopped}").json("result.json")
    assert (result["status"], result["steps"], result["verdict"]) == ("finished", 256, "guaranteed")


def test_with_no_last_observation_no_potential_is_guaranteed(run):
    line = f"{TRACK} env.kwargs.mode=SameStep {SMALL} {NEAR}"
    assert run(f"audit {line}").json("audit.json")["verdict"] == "guaranteed"
    assert "final_obs" in run(f"audit {line} env.kwargs.final=false", status=3).out
    done = run(f"{line} env.kwargs.final=false")
    assert done.json("result.json")["verdict"] == "no_guarantee" and "final_obs" in done.out


@pytest.mark.parametrize(("final", "verdict"), [(True, "guaranteed"), (False, "no_guarantee")])
def test_the_library_audits_a_function_that_makes_a_batch(final, verdict):
    report = audit(PotentialShaping(batches.near), lambda n: batches.Track(n, "SameStep", final=final), 0.9)
    assert report.verdict == verdict
    assert audit(batches.left, batches.Track, 0.9, search_steps=3000).exploit["found"]


def test_masks_are_obeyed(run):
    line = f"env=batched env.make=track.py:gathered env.kwargs.masked=true {SMALL} eval.deterministic=false"
    done = run(line)
    assert {row.get("train/base_return", 0) for row in run.metrics(done.folder)} == {0}
    assert done.json("result.json")["eval"]["base_return"] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("env.make=track.py:single", "must return a gymnasium.vector.VectorEnv, and gave a Single"),
        ("env.kwargs.fault=count", "envs, and made"),
        ("env.kwargs.fault=shape", "must have the shape (4, 1), and has (1, 4)"),
        ("env.kwargs.fault=reward", "reward must have the shape (4,), and has (1,)"),
        ("env.kwargs.colour=red", "unexpected keyword argument 'colour'"),
        ("env.make=''", "needs env.make"),
        ("env.observe=sean", "Did you mean seen?"),
        ("env.success=info.parts", "must be true or false"),
        ("env.privileged=track.py:near", "env.observe"),
    ],
)
def test_a_bad_simulator_is_refused_before_a_folder_is_made(run, words, cause):
    refusal = run(f"{TRACK} {SMALL} {words}", status=2).err
    assert cause in refusal and len(refusal.splitlines()) <= 2 and not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [("fault=undeclared", "autoreset_mode"), ("fault=deaf env.kwargs.mode=Disabled", "outside the mask")],
)
def test_a_simulator_that_resets_otherwise_than_it_says_fails(run, words, cause):
    assert cause in run(f"{TRACK} {SMALL} env.kwargs.{words} audit.enabled=false", status=1).err


@pytest.mark.parametrize("task", ["env=gym env.id=track.py:Single", f"{TRACK} env.kwargs.fault=deep"])
def test_the_policy_sees_only_what_it_is_to_observe(run, task):
    for keys, space in ("seen", batches.OBSERVED["seen"]), ("[seen,clock]", batches.OBSERVED):
        folder = run(f"{task} {SMALL} {NEAR} env.observe={keys}").folder
        assert PPO.load(folder / "model.zip", device="cpu").observation_space == space


@pytest.mark.parametrize("mode", MODES)
def test_a_step_takes_no_more_python_with_more_copies(mode):
    def lines(n):
        words = f"env.kwargs.mode={mode} env.kwargs.uneven=true env.normalize_obs=true env.frame_stack=2"
        terms = TERMS.replace(",episodic_count", "").replace("shaping.episodic_count.form=raw", "")
        venv = stack_of(f"{TRACK} {words} {terms} n_envs={n}").outermost
        model, events = agents.PPO("MultiInputPolicy", venv, n_steps=24, batch_size=24 * n, n_epochs=1), []
        model.learn(1)

        def note(frame, event, argument):
            events.append(event)
            return note

        sys.settrace(note)
        model.learn(1, reset_num_timesteps=False)
        sys.settrace(None)
        return len(events)

    assert lines(512) < lines(8) + 2000  # One line for each copy on each step would be 12,000 more.


@pytest.mark.slow
def test_envpool_gives_what_its_own_pool_gives():
    import envpool

    stack = stack_of("env=envpool env.id=CartPole-v1 n_envs=3")
    stack.engine.seeds, actions = iter([7]), np.random.default_rng(0).integers(2, size=(80, 3))
    ours = [stack.engine.reset()]
    steps = [stack.shaped.venv.step(action) for action in actions]
    assert sum(step[2].sum() for step in steps) > 5
    for copy in range(3):
        pool = envpool.make_gymnasium("CartPole-v1", num_envs=1, seed=7 + copy)
        assert np.array_equal(pool.reset()[0][0], ours[0][copy])
        for action, (after, rewards, dones, moved) in zip(actions, steps, strict=True):
            obs, reward, terminated, _, _ = pool.step(action[[copy]])
            assert (moved.step.next_obs[copy].tolist(), rewards[copy], dones[copy]) == (
                obs[0].tolist(),
                reward,
                terminated,
            )
            assert np.array_equal(pool.reset()[0][0] if terminated else obs[0], after[copy])


@pytest.mark.slow
def test_envpool_trains_and_its_evaluation_repeats(run):
    done = run("env=envpool env.id=CartPole-v1 steps=60_000 eval.episodes=10 eval.every=20_000")
    returns = done.json("result.json")["eval"]["returns"]
    assert np.mean(returns) > 150
    assert run("evaluate", done.folder).json("evaluation.json")["returns"] == returns
    assert "Did you mean CartPole-v" in run("env=envpool env.id=CartPol-v1", status=2).err


@pytest.mark.slow
def test_envpool_takes_gymnasiums_vector_wrappers():
    words = "env=envpool env.id=CartpoleBalance-v1 n_envs=2"
    flat = stack_of(f"{words} env.wrappers=[gymnasium.wrappers.vector.FlattenObservation]").engine.reset()
    parts = stack_of(words).engine.reset()
    assert flat == pytest.approx(np.c_[parts["position"], parts["velocity"]])


def test_what_an_outer_wrapper_adds_to_info_is_there_on_the_last_step():
    class Fell(gym.vector.VectorWrapper):
        def step(self, actions):
            *outcome, info = self.env.step(actions)
            return *outcome, info | {"fell": outcome[2]}

    batch = Batch(Fell(batches.gathered(2, "SameStep")))
    batch.reset()
    *_, last = (batch.step(np.array([1, 0])).info for _ in range(3))
    assert (last["fell"].tolist(), last["speed"].tolist()) == ([True, False], [1, -1])
