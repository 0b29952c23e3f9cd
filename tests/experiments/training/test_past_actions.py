"""The policy's memory of its own actions."""

import numpy as np
import pytest
from gymnasium import spaces

from experiments.settings.composing import compose
from experiments.training.experiment import build
from experiments.training.past_actions import PastActions

MAZE = (
    "env.id=MiniGrid-Empty-5x5-v0 env.past_actions=3 steps=128 n_envs=2 agent.n_steps=32 agent.batch_size=32 "
    "eval.episodes=1 audit.enabled=false"
)


def test_it_holds_the_last_actions_that_changed_the_view_within_one_episode():
    past = PastActions(spaces.Box(-9, 9, (1,)), spaces.Discrete(2, start=5), 2)

    def step(actions, seen, last=None):
        past.actions = np.array(actions)
        ending = last and past.last(np.float32([[last]]), np.array([False, True])).tolist()
        shown = past.next(np.float32(seen)[:, None])
        assert all(map(past.space.contains, shown))
        return shown.tolist(), ending

    assert past.next(np.zeros((2, 1), np.float32)).tolist() == [[0, 0, 0, 0, 0]] * 2
    assert step([5, 6], [1, 0])[0] == [[1, 1, 0, 0, 0], [0, 0, 0, 0, 0]]
    assert step([6, 6], [2, 1])[0] == [[2, 0, 1, 1, 0], [1, 0, 1, 0, 0]]
    assert step([6, 5], [3, 7], last=2) == ([[3, 0, 1, 0, 1], [7, 0, 0, 0, 0]], [[2, 1, 0, 0, 1]])
    assert step([5, 6], [3, 8])[0] == [[3, 0, 1, 0, 1], [8, 0, 1, 0, 0]]


def test_evaluation_shows_what_training_does():
    experiment = build(compose(MAZE.split()))
    actions = [2, 6, 1, 3, 2, 0, 0, *[6] * 100]  # The second and the fourth do nothing.
    env = experiment.stack.outermost
    trained = [env.reset()[0], *(env.step(np.array([action] * 2))[0][0] for action in actions[:7])]
    seen, script = [], iter(actions)
    experiment.model.predict = lambda obs, *_, **__: seen.append(obs[0]) or (np.array([next(script)]), None)
    experiment.evaluate()
    assert np.array_equal(seen[:8], trained)
    assert trained[5][-21:].reshape(3, 7).argmax(axis=1).tolist() == [2, 1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("words", ["shaping=explore", "shaping=learned env.frame_stack=2"])
def test_a_run_resumes_and_scores_the_same_from_its_folder(run, stop_at, words):
    stop_at(64)
    folder = run(f"{MAZE} {words} resume=true eval.deterministic=true", status=1).folder
    scores = run(f"{MAZE} {words} resume=true eval.deterministic=true").json("result.json")["eval"]
    assert run("evaluate", folder).json("evaluation.json") == scores


@pytest.mark.parametrize("task", ["Pendulum-v1", "FrozenLake-v1"])
def test_other_spaces_are_refused(run, task):
    assert "env.past_actions needs" in run(f"env=gym env.id={task} env.past_actions=2", status=2).err
