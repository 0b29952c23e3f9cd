"""Bayes-adaptive tasks, against published values and brute force over histories."""

from functools import cache

import numpy as np
import pytest
from gymnasium import spaces

from shaping import (
    Bandit,
    Context,
    EpisodicCount,
    FinitePrior,
    FunctionTerm,
    ShapingError,
    Term,
    audit,
    solve,
    with_form,
)
from shaping.auditing.blackbox import BlackBox
from shaping.auditing.guidance import effects
from shaping.reward.spec import RewardSpec

MOVES = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
CATERPILLAR = FinitePrior([0.1, 0.9], [MOVES] * 2, [[[21, -5], [bush, -5]] for bush in (150, 0)])
GAMMA, HORIZON = 0.9, 3


def test_caterpillar():
    solution = solve(CATERPILLAR, 0.95)
    start, _, good, bad, *_ = solution.states
    assert (solution.bayes_value, solution.certainty_equivalent_value) == pytest.approx((600.0265, 420))
    assert start["certainty_equivalent_q"] == pytest.approx([420, 369.3])
    assert (start["action"], start["value_of_information"], start["regret"]) == pytest.approx(
        (1, 0, 180.0265)
    )
    assert good["value_of_opportunity"] == bad["value_of_opportunity"] == pytest.approx(15 + 0.95 * 654.6)
    assert good["value_of_information"] == pytest.approx(3000 - 636.87)
    assert [solve(CATERPILLAR, gamma).states[0]["action"] for gamma in (0.8153, 0.8155)] == [0, 1]


def test_bandit():
    assert solve(Bandit([(1, 1)] * 2, 2), 1).bayes_value == pytest.approx(13 / 12)
    solution = solve(Bandit([(1, 1)] * 2, 10), 1)
    assert solution.bayes_value == pytest.approx(6.021786, abs=1e-6)
    assert solution.certainty_equivalent_value == pytest.approx(6.0058, abs=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: solve(CATERPILLAR, 1), "infinite"),
        (lambda: solve(Bandit([(1, 1)] * 5, 1000), 1), "more than 200,000"),
        (lambda: FinitePrior([0.5, 0.6], [MOVES] * 2, np.zeros((2, 2, 2))), "prior"),
        (lambda: FinitePrior([1], [np.multiply(MOVES, [1, 0.5])], np.zeros((1, 2, 2))), "state 0, action 1"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ShapingError, match=message):
        make()


class Histories:
    """A random BAMDP, solved over whole histories ((action, state, reward), …) with no beliefs."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.prior, self.moves = rng.dirichlet([1, 1]), rng.dirichlet([1, 1], (2, 2, 2))
        self.rewards = rng.integers(3, size=(2, 2, 2)).astype(float)
        self.task = FinitePrior(self.prior, self.moves, self.rewards, horizon=HORIZON)
        self.phi = cache(lambda history: rng.uniform(-2, 2))

    def outcomes(self, history, action):
        weights, state = self.prior.copy(), 0
        for past, after, reward in history:
            weights *= self.moves[:, state, past, after] * (self.rewards[:, state, past] == reward)
            state = after
        return [
            (
                weights[k] / weights.sum() * self.moves[k, state, action, after],
                (*history, (action, after, pay)),
            )
            for k, pay in enumerate(self.rewards[:, state, action])
            for after in range(2)
            if weights[k]
        ]

    def q(self, history, bonus, policy):
        return [
            sum(
                p * (h[-1][2] + bonus(h) + GAMMA * self.value(bonus, policy, h))
                for p, h in self.outcomes(history, a)
            )
            for a in range(2)
        ]

    def value(self, bonus=lambda h: 0, policy=None, history=()):
        if len(history) == HORIZON:
            return 0
        q = self.q(history, bonus, policy)
        return max(q) if policy is None else q[policy(history)]

    def best_for(self, bonus):
        return cache(lambda history: np.argmax(self.q(history, bonus, None)))

    def bampf(self, h, zeroed=True):
        return GAMMA * self.phi(h) * (len(h) < HORIZON or not zeroed) - self.phi(h[:-1])

    def surprise(self, h):
        return 20 * (1 - sum(p for p, other in self.outcomes(h[:-1], h[-1][0]) if other == h))


class OfHistory(Term):
    def __init__(self, bonus):
        self.bonus = bonus

    def reset(self, obs, starting):
        before = getattr(self, "histories", [()] * len(starting))
        self.histories = [() if start else history for start, history in zip(starting, before, strict=True)]

    def __call__(self, step):
        seen = zip(
            step.action.tolist(), step.next_obs["state"].tolist(), step.base_reward.tolist(), strict=True
        )
        self.histories = [(*history, new) for history, new in zip(self.histories, seen, strict=True)]
        return np.array([self.bonus(history) for history in self.histories])


SEEDS = pytest.mark.parametrize("seed", range(6))


@SEEDS
def test_the_solver_agrees_with_brute_force_and_the_lemma(seed):
    truth = Histories(seed)
    solution = solve(truth.task, GAMMA)
    assert solution.bayes_value == pytest.approx(truth.value())
    assert solution.regret == pytest.approx(solution.bayes_value - solution.certainty_equivalent_value)


@SEEDS
def test_a_bampf_keeps_every_algorithms_distance_from_the_optimum(seed):
    truth = Histories(seed)
    bayes = solve(truth.task, GAMMA).bayes_value
    assert truth.value(policy=truth.best_for(truth.bampf)) == pytest.approx(bayes)
    policy = cache(lambda history: truth.rng.integers(2))
    assert truth.value(truth.bampf) - truth.value(truth.bampf, policy) == pytest.approx(
        bayes - truth.value(policy=policy)
    )


@SEEDS
def test_a_k_step_shaped_optimum_is_within_the_bound(seed):
    truth = Histories(seed)
    policy = truth.best_for(lambda history: truth.bampf(history, zeroed=False))
    assert -1e-9 <= solve(truth.task, GAMMA).bayes_value - truth.value(policy=policy) <= GAMMA**HORIZON * 4


@pytest.mark.slow
def test_prediction_error_has_counterexamples_that_the_audit_finds_and_a_bampf_mends():
    regrets = []
    for truth in map(Histories, range(6)):
        table = {}

        def fill(history, truth=truth, table=table):
            for _, after in truth.outcomes(history, 0) + truth.outcomes(history, 1):
                table[after] = truth.surprise(after)
                if len(after) < HORIZON:
                    fill(after)

        fill(())
        term = OfHistory(lambda history, table=table: table.get(history, 0.0))
        report = audit(term, truth.task, GAMMA)
        regrets.append(truth.value() - truth.value(policy=truth.best_for(truth.surprise)))
        assert report.regret == pytest.approx(regrets[-1], abs=1e-9)
        assert report.keeps_state
        assert audit(with_form(term, "bampf"), truth.task, GAMMA).verdict == "guaranteed"
    assert max(regrets) > 0.1


def effects_of(term, task, gamma):
    mdp = task.enumerate(10_000)
    context = Context(1, gamma, mdp.observation_space, spaces.Discrete(task.n_actions), task.horizon)
    return {
        each.algorithm: each
        for each in effects(task, mdp, BlackBox(RewardSpec.of({"term": term}), ("term",), context))
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_effect_on_a_k_step_algorithm_agrees_with_brute_force(seed):
    truth = Histories(seed)
    truth.value(truth.bampf)  # Draws φ of every history.
    table = {}

    def q(history, k):
        return [
            sum(p * (h[-1][2] + pays(h) + GAMMA * best(h, k - 1)) for p, h in truth.outcomes(history, action))
            for action in range(2)
        ]

    def pays(history):
        return table.setdefault(history, truth.bampf(history))

    def best(history, k):
        return max(q(history, k)) if k and len(history) < HORIZON else 0

    best((), HORIZON)
    found = effects_of(OfHistory(lambda history, table=table: table.get(history, 0.0)), truth.task, GAMMA)
    phis = [0, truth.phi(()), *(truth.phi(history) for history in table if len(history) < HORIZON)]
    for k in 1, 2:
        effect = found[f"{k}-step"]
        value = truth.value(policy=lambda history, k=k: np.argmax(q(history, k)))
        assert effect.regret_with == pytest.approx(truth.value() - value, abs=1e-9)
        assert effect.loss <= effect.bound == pytest.approx(GAMMA**k * np.ptp(phis))
    first = [sum(p * h[-1][2] for p, h in truth.outcomes((), action)) for action in range(2)]
    assert found["1-step"].loss == pytest.approx(max(first) - first[np.argmax(q((), 1))], abs=1e-9)
    assert found["Bayes-optimal"].regret_with == 0


@pytest.mark.parametrize(("scale", "regret"), [(53, 180.0265), (54, 0), (300, 0)])
def test_a_count_of_places_sends_the_certainty_equivalent_caterpillar_exploring(scale, regret):
    # Its estimates are 420 for staying and 369.3 for going, so γ × scale must exceed 50.7.
    term = EpisodicCount(scale, key=["state", "belief"], first_visit=True, from_start=True)
    effect = effects_of(with_form(term, "bampf"), CATERPILLAR, 0.95)["certainty-equivalent"]
    assert (effect.regret_without, effect.regret_with) == pytest.approx((180.0265, regret))


def test_a_bonus_that_is_no_bampf_has_no_bound_and_can_mislead_the_best_algorithm():
    found = effects_of(FunctionTerm(lambda step: step.obs["state"] == 0, 200), CATERPILLAR, 0.95)
    assert found["4-step"].bound is None
    assert found["Bayes-optimal"].regret_with == pytest.approx(180.0265)
