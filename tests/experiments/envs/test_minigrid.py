"""The compiled engine against upstream MiniGrid."""

import itertools
from collections import Counter
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from minigrid.core.world_object import Goal

from experiments.envs.catalog import build_task
from experiments.envs.minigrid import rules
from experiments.envs.minigrid.planner import Planner
from experiments.envs.task import evaluation_seeds, training_seeds
from experiments.errors import BadInput
from experiments.settings.composing import compose
from experiments.settings.schema import Settings, checked
from experiments.training.evaluator import Evaluator
from shaping.envs.sb3 import AsVecEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
FAMILIES = (
    *("Empty", "DoorKey", "FourRooms", "MultiRoom", "LavaGap", "LavaCrossing", "SimpleCrossing", "DistShift"),
    *("Unlock", "BlockedUnlockPickup", "KeyCorridor", "LockedRoom", "ObstructedMaze"),
)
COVERED = [
    name for name in gym.registry if name.startswith(tuple(f"MiniGrid-{family}" for family in FAMILIES))
]


def purposeful(engine, planner, rng, visits):
    """The action that leaves the fewest to go. Shunning known states gets it past what is in the way."""
    grids, agents = np.repeat(engine.grids, 6, axis=0), np.repeat(engine.agents, 6, axis=0)
    rewards, terminated, _ = rules.advance(grids, agents, np.arange(6), 10**6)
    states = rules.states_and_subgoals(agents)[0].tolist()
    left = planner(grids, agents) + [2 * visits[state] for state in states] + rng.random(6) / 2
    action = int(np.where(terminated, np.where(rewards > 0, -1, 10**6), left).argmin())
    visits[states[action]] += 1
    return action if rng.random() < 0.9 else int(rng.integers(6))


@pytest.mark.parametrize("name", COVERED)
def test_same_observations_rewards_and_flags(name, make_task):
    engine, upstream = make_task(f"env.id={name} env.engine=compiled").engine(1, iter(())), gym.make(name)
    world, planner, rng = upstream.unwrapped, Planner(engine.grids.shape[1:], 1), np.random.default_rng(0)
    wins = 0
    for seed in range(8):
        engine.start(0, seed)
        visits = Counter()
        theirs, _ = upstream.reset(seed=seed)
        for _ in range(1500 if seed else 150):
            action = purposeful(engine, planner, rng, visits) if seed else int(rng.integers(7))
            theirs, *outcome, _ = upstream.step(action)
            assert [value[0] for value in engine.advance(np.array([action]))] == outcome
            ours = engine.observe()
            assert np.array_equal(ours["image"][0], theirs["image"])
            assert (ours["direction"][0], *ours["position"][0]) == (theirs["direction"], *world.agent_pos)
            if any(outcome[1:]):
                break
        wins += outcome[0] > 0
        if wins == 2:
            break
    assert wins, "no episode reached the goal, so the way there was not compared"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DoorKey-5x5", "ObstructedMaze-1Dlh", "LavaGapS5"])
def test_both_engines_give_the_same_privileged_keys_through_resets(name, make_task):
    engines = [
        make_task(f"env.id=MiniGrid-{name}-v0 env.engine={kind}").engine(3, itertools.count())
        for kind in ("compiled", "reference")
    ]
    np.testing.assert_equal(*(engine.reset() for engine in engines))
    ended = 0
    for actions in np.random.default_rng(0).integers(7, size=(320, 3)):
        ours, theirs = (AsVecEnv(engine).step(actions) for engine in engines)
        np.testing.assert_equal([*ours[:3], *ours[3]], [*theirs[:3], *theirs[3]])
        ended += ours[2].sum()
    assert ended >= 3


@pytest.mark.parametrize(
    "name", ["Empty-5x5", "DoorKey-6x6", "LavaCrossingS9N2", "MultiRoom-N2-S4", "Unlock"]
)
def test_actions_left_is_the_shortest_way(name, make_task):
    for mdp in make_task(f"env.id=MiniGrid-{name}-v0").enumerate([0, 1, 2], 200_000):
        assert mdp.observations["actions_left"][0] == mdp.depth[mdp.state[mdp.reward > 0]].min() + 1


@pytest.mark.parametrize(("rule", "cut"), [("bootstrap", True), ("terminate", False)])
def test_a_time_limit_is_a_cut_unless_the_goal_comes_on_the_last_step(rule, cut, make_task):
    engine = make_task(f"env.id=MiniGrid-Empty-5x5-v0 env.kwargs.max_steps=5 env.time_limit={rule}").engine(
        2, itertools.count()
    )
    first = engine.reset()
    for action in (2, 2, 1, 2, 2):
        _, rewards, dones, infos = AsVecEnv(engine).step(np.array([action, 6]))
    assert (rewards.tolist(), dones.all()) == ([pytest.approx(0.1), 0], True)
    assert [info["TimeLimit.truncated"] for info in infos] == [False, cut]
    assert infos[0]["terminal_observation"]["position"].tolist() == [3, 3]
    assert first["position"].tolist() == [[1, 1], [1, 1]]  # No buffer was reused.


def test_other_ids_run_on_the_reference_engine(make_task):
    assert not make_task("env.id=MiniGrid-Dynamic-Obstacles-5x5-v0").compiled
    with pytest.raises(BadInput, match="does not cover"):
        make_task("env.id=MiniGrid-Fetch-5x5-N2-v0 env.engine=compiled")


def test_the_policy_sees_nothing_privileged(make_task):
    task = make_task("env.id=MiniGrid-LockedRoom-v0")
    obs = task.engine(2, itertools.count()).reset()
    assert np.array_equal(
        task.view.of(obs), task.view.of({key: obs[key] for key in ("image", "direction", "mission")})
    )


def test_pools_have_their_size_and_share_no_seed_with_evaluation_or_the_next_seed():
    pools = [set(itertools.islice(training_seeds(seed, 50), 2000)) for seed in (0, 1)]
    assert len(pools[0]) == 50
    assert not pools[0] & pools[1]
    assert max(pools[0]) < 2**31 <= min(evaluation_seeds(0, 1000))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ObstructedMaze-2Dlh-v0", "KeyCorridorS3R1-v0", "LavaGapS5-v0"])
@pytest.mark.parametrize("view", [7, 5])
def test_sights_are_the_objects_that_upstream_shows(name, view, make_task):
    engine = make_task(f"env.id=MiniGrid-{name} env.kwargs.agent_view_size={view}").engine(1, iter(()))
    world, rng = gym.make(f"MiniGrid-{name}", agent_view_size=view).unwrapped, np.random.default_rng(0)
    classes = [
        ("door", 0),
        ("door", 1),
        ("door", 2),
        *((kind, 0) for kind in ("key", "ball", "box", "goal", "lava")),
    ]
    ever, over = set(), True
    for seed, action in enumerate(rng.integers(6, size=600)):
        if over:
            engine.start(0, seed)
            world.reset(seed=seed)
        over = any(world.step(action)[2:4])
        engine.advance(np.array([action]))
        grid, lit = world.gen_obs_grid()
        shown = [grid.get(x, y) for x, y in np.argwhere(lit) if (x, y) != (view // 2, view - 1)]
        places = (shown, [world.grid.get(*world.front_pos)], [world.carrying])
        expected = {
            (place, classes.index((thing.type, thing.encode()[2])))
            for place, things in enumerate(places)
            for thing in things
            if thing and thing.type != "wall"
        }
        assert set(map(tuple, np.argwhere(engine.observe()["sights"][0]))) == expected
        ever |= expected
    assert len(ever) >= 4


@pytest.mark.parametrize("hold_out", [True, False])
def test_holding_out_keeps_the_evaluation_levels_from_training(hold_out):
    settings = checked(Settings, compose(["env.id=MiniGrid-DoorKey-6x6-v0", f"env.hold_out={hold_out}"]))
    world = gym.make(settings.env.id).unwrapped

    def level(seed):
        world.reset(seed=seed)
        return world.hash()

    trained = set(map(level, itertools.islice(build_task(settings).training_seeds(settings), 100)))
    assert trained.isdisjoint(map(level, evaluation_seeds(0, 100))) == hold_out


def test_evaluation_lets_each_level_use_its_own_time_limit():
    settings = checked(Settings, compose(["env.id=BabyAI-GoToSeqS5R2-v0", "eval.episodes=6"]))
    evaluator, world = Evaluator(settings, build_task(settings)), gym.make(settings.env.id).unwrapped
    limits = [world.reset(seed=seed) and world.max_steps for seed in evaluator.seeds]
    idle = SimpleNamespace(use_sde=False, policy=None)
    idle.predict = lambda obs, state, deterministic: (np.full(len(obs), rules.TOGGLE + 1), None)
    assert len(set(limits)) > 1
    assert evaluator(idle, None, {})["length"] == pytest.approx(np.mean(limits))


def test_an_object_that_minigrid_lacks_is_refused(make_task, monkeypatch):
    engine = make_task("env.id=MiniGrid-Empty-5x5-v0 env.engine=reference").engine(1, itertools.count())
    monkeypatch.setattr(Goal, "encode", lambda self: (11, 0, 0))
    with pytest.raises(BadInput, match="MiniGrid lacks"):
        engine.reset()
