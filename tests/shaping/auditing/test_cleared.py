"""`guaranteed` and `kept_here` must never be wrong."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv
from toys import Noise

from shaping import (
    Bandit,
    FiniteMDP,
    FunctionTerm,
    PotentialShaping,
    Progress,
    ShapedVecEnv,
    Term,
    TerminalMismatch,
    audit,
    with_form,
)

pytestmark = pytest.mark.filterwarnings("ignore:.* repays")
CLEARED = ("guaranteed", "kept_here")
STATES, HORIZON = 3, 3


class Maze(gym.Env):
    """Deterministic moves among three states and an end."""

    observation_space = gym.spaces.Discrete(STATES + 1)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, moves, rewards, time_limit):
        self.moves, self.rewards, self.ends_at_the_limit = moves, rewards, time_limit == "terminate"

    def reset(self, *, seed=None, options=None):
        self.state = self.clock = 0
        return 0, {}

    def step(self, action):
        reward = self.rewards[self.state, action]
        self.state, self.clock = self.moves[self.state, action], self.clock + 1
        cut = self.clock == HORIZON
        return self.state, reward, self.state == STATES or (cut and self.ends_at_the_limit), cut, {}


def learned_policy(maze, term, gamma, time_limit):
    """Q-learning to convergence on what the real wrapper and Stable-Baselines3's buffer make of all play.

    A learner that bootstraps has no use for the clock. Any other is given it.
    """
    venv = ShapedVecEnv(DummyVecEnv([lambda: maze]), {"term": term} if term else {}, gamma)
    buffer = ReplayBuffer(
        100, maze.observation_space, maze.action_space, handle_timeout_termination=time_limit != "truncate"
    )
    places = []
    for plan in np.ndindex(*[2] * HORIZON):
        obs = venv.reset()
        for clock, action in enumerate(plan):
            after, reward, done, infos = venv.step(np.array([action]))
            last = np.array([infos[0].get("terminal_observation", after[0])])
            buffer.add(obs, last, np.array([action]), reward, done, infos)
            places.append((0, 0) if time_limit == "bootstrap" else (clock, clock + 1))
            obs = after
            if done[0]:
                break
    seen = [column.numpy().ravel() for column in buffer._get_samples(np.arange(len(places)))[:5]]
    (state, action, after, done, reward), (now, then) = seen, np.array(places).T
    q = np.zeros((HORIZON + 1, STATES + 1, 2))
    for _ in range(400):
        q[now, state, action] = reward + gamma * (1 - done) * q[then, after].max(axis=1)
    return lambda clock, state: q[0 if time_limit == "bootstrap" else clock, state].argmax()


def base_value(maze, policy, gamma, time_limit):
    """Through the wrapper. A learner that bootstraps counts on going on from where it was cut."""
    venv = ShapedVecEnv(DummyVecEnv([lambda: maze]), {}, gamma)
    state, value = venv.reset()[0], 0.0
    for clock in range(200 if time_limit == "bootstrap" else HORIZON):
        obs, reward, done, infos = venv.step(np.array([policy(clock, state)]))
        value, state = value + gamma**clock * reward[0], infos[0].get("terminal_observation", obs[0])
        if done[0] and not infos[0]["TimeLimit.truncated"]:
            break
        maze.state = state
    return value


def rewards_to_try(rng, gamma):
    phi, bonus, charge = rng.normal(0, 3, STATES + 1), rng.normal(0, 0.3, (STATES, 2)), rng.normal(0, 2)
    return [
        PotentialShaping(lambda obs: phi[obs]),
        TerminalMismatch(lambda obs: phi[obs]),
        Progress(lambda obs: phi[obs]),
        lambda step: bonus[step.obs, step.action],
        lambda step: charge * step.terminated,
        lambda step: charge * step.truncated,
        lambda step: gamma * phi[step.next_obs] * ~step.terminated - phi[step.obs],
        lambda step: gamma * phi[step.next_obs] * ~(step.terminated | step.truncated) - phi[step.obs],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("time_limit", ["bootstrap", "terminate", "truncate"])
def test_a_cleared_rewards_best_policy_is_best_for_the_objective(time_limit):
    outcomes = []
    for seed in range(10):
        rng, gamma = np.random.default_rng(seed), 0.9
        moves, rewards = rng.integers(STATES + 1, size=(STATES, 2)), rng.normal(size=(STATES, 2))
        table = np.eye(STATES + 1)[[*moves, [STATES] * 2]], [*rewards, [0, 0]]
        mdp = FiniteMDP.from_arrays(*table, terminal=[STATES], horizon=HORIZON)
        maze = Maze(moves, rewards, time_limit)
        best = base_value(maze, learned_policy(maze, None, gamma, time_limit), gamma, time_limit)
        for term in rewards_to_try(rng, gamma):
            cleared = audit(term, mdp, gamma, time_limit=time_limit).verdict in CLEARED
            value = base_value(maze, learned_policy(maze, term, gamma, time_limit), gamma, time_limit)
            outcomes.append((cleared, value > best - 1e-4))
    assert (True, False) not in outcomes
    assert min(outcomes.count((True, True)), outcomes.count((False, False))) >= 5


def exit_or_stay(horizon=None):
    """Action 0 stays, and action 1 leaves for a reward of 1."""
    moves = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    return FiniteMDP.from_arrays(moves, [[0, 1], [0, 0]], terminal=[1], horizon=horizon)


def stay(step):
    return 0.05 * (step.action == 0)


def constant(value):
    return PotentialShaping(lambda obs: value + 0.0 * obs)


@pytest.mark.parametrize("term", [lambda step: -2.0 * step.terminated, constant(2)])
def test_with_no_discount_stalling_avoids_a_charge_at_the_end(term):
    report = audit(term, exit_or_stay(5), 1)
    assert (report.verdict, report.regret) == ("changed", 1)
    assert audit(term, exit_or_stay(5), 1, time_limit="terminate").verdict == "guaranteed"


def test_with_no_discount_a_potential_is_safe_only_where_every_episode_terminates():
    assert audit(constant(0.5), exit_or_stay(5), 1).verdict == "kept_here"
    certain = PotentialShaping(lambda obs: obs["belief"].sum(axis=1))
    assert audit(certain, Bandit([(1, 1), (1, 1)], 3), 1).verdict == "guaranteed"
    car = gym.make("MountainCar-v0", max_episode_steps=20)
    assert audit(PotentialShaping(lambda obs: obs[:, 0]), car, 1).verdict == "no_guarantee"


def test_a_potential_is_not_safe_from_a_learner_that_takes_a_cut_for_an_end():
    assert audit(constant(10), exit_or_stay(5), 0.8).verdict == "guaranteed"
    assert audit(constant(10), exit_or_stay(5), 0.8, time_limit="truncate").regret == 1
    car = gym.make("MountainCar-v0", max_episode_steps=20)
    flat = PotentialShaping(lambda obs: np.ones(len(obs)))
    assert audit(flat, car, 0.8, time_limit="truncate").verdict == "no_guarantee"


@pytest.mark.parametrize("time_limit", ["bootstrap", "terminate"])
def test_a_debt_is_never_repaid_by_staying_for_ever(time_limit):
    term = with_form(stay, "pbim", center=False)
    assert audit(term, exit_or_stay(), 0.99, time_limit=time_limit).verdict == "no_guarantee"


def test_a_delay_past_an_undeclared_time_limit_is_never_due():
    never_ends = gym.make("MountainCar-v0", max_episode_steps=8)
    undeclared = gym.Wrapper(never_ends.unwrapped)
    undeclared.reset, undeclared.step, undeclared.unwrapped.spec = never_ends.reset, never_ends.step, None
    assert audit(with_form(stay, "grm", delay=10), undeclared, 0.9).verdict == "no_guarantee"
    assert audit(with_form(stay, "grm", delay=1), Noise(), 0.9).verdict == "guaranteed"


@pytest.mark.parametrize(("share", "verdict"), [(1, "changed"), (0.1, "kept_here")])
def test_a_sentinel_hides_no_bonus(share, verdict):
    def sentinel(step):
        phi = np.array([0, -1e9, 0])
        return 0.99 * phi[step.next_obs] * ~step.terminated - phi[step.obs] + share * stay(step)

    moves = [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1]] * 2, [[0, 0, 1]] * 2]
    mdp = FiniteMDP.from_arrays(moves, [[0, 1], [0, 0], [0, 0]], terminal=[2])
    assert audit(sentinel, mdp, 0.99).verdict == verdict


class PaysForLateness(Term):
    def setup(self, context):
        super().setup(context)
        self.clock = np.zeros(context.n_envs)

    def reset(self, obs, starting):
        self.clock[starting] = 0

    def __call__(self, step):
        self.clock += 1
        return 0.1 * self.clock * step.base_reward


class RemembersItsPotential(Term):
    def reset(self, obs, starting):
        self.before = np.where(starting, np.sin(obs), getattr(self, "before", 0))

    def __call__(self, step):
        before, self.before = self.before, np.sin(step.next_obs)
        return 0.99 * self.before * ~step.terminated - before


TALLY, CACHE = [0], {}


def turns_after_a_million_calls(step):
    TALLY[0] += 1
    return (1e-5 if TALLY[0] < 1e6 else 1) * (step.action == 0)


def cached(step):
    return [1e-5 * CACHE.setdefault(action, action == 0) for action in step.action.tolist()]


@pytest.mark.parametrize(
    ("term", "keeps_state"),
    [
        (PaysForLateness(), True),
        (turns_after_a_million_calls, True),
        (RemembersItsPotential(), False),
        (cached, False),
    ],
)
def test_state_that_random_play_never_shows_is_found(term, keeps_state):
    report = audit(term, gym.make("FrozenLake8x8-v1", is_slippery=False), 0.99)
    assert (report.keeps_state, report.verdict in CLEARED) == (keeps_state, not keeps_state)


@pytest.mark.parametrize(("cell", "verdict"), [(1, "no_guarantee"), (0, "no_guarantee"), (99, "not_refuted")])
def test_a_term_that_reads_the_live_environment_is_not_cleared(cell, verdict):
    env = gym.make("FrozenLake-v1")
    report = audit(lambda step: np.full(len(step.action), env.unwrapped.s == cell), env, 0.99)
    assert report.verdict == verdict


def test_a_term_may_read_constants_of_the_environment_or_be_switched_off():
    env = gym.make("FrozenLake-v1")
    report = audit(lambda step: 1e-5 * (step.obs // env.unwrapped.ncol), env, 0.99)
    assert (report.verdict, len(report.warnings)) == ("kept_here", 1)
    assert audit(FunctionTerm(stay, scale=0), env, 0.99).verdict == "guaranteed"


@pytest.mark.parametrize("read", [lambda info: info["prob"], lambda info: info.get("prob", 0)])
def test_a_term_that_reads_info_is_given_it_in_rollouts(read):
    report = audit(lambda step: read(step.info), gym.make("FrozenLake-v1"), 0.9)
    longest = report.witness["trajectories"][0]
    assert longest["discounted_shaping"] == pytest.approx((1 - 0.9 ** len(longest["actions"])) / 0.3)
    assert "reads `info`" in report.notes[-1]


class RunsOut(gym.Wrapper):
    def reset(self, **options):
        self.over = False
        return super().reset(**options)

    def step(self, action):
        assert not self.over
        outcome = super().step(action)
        self.over = outcome[2] or outcome[3]
        return outcome


@pytest.mark.parametrize("time_limit", ["bootstrap", "terminate"])
def test_no_environment_is_stepped_past_its_end(time_limit):
    env = RunsOut(gym.make("MountainCar-v0", max_episode_steps=15))
    terms = {"safe": PotentialShaping(lambda obs: obs[:, 0]), "raw": stay}
    assert audit(terms, env, 0.99, time_limit=time_limit).verdict == "no_guarantee"
