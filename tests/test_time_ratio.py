"""Times to solve: p against every permutation, and bounds against what the unsolved seeds might have gone on to do."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ntm_probe import statistics

quick = settings(max_examples=60, deadline=None, derandomize=True)
COPY_TIMES = [7500, 4500, 4000, 4000, 7000, 4500, 4000, 5000, 8000, 4500]


def stopped(times, budget):
    return np.minimum(times, budget), np.asarray(times) <= budget


def some_solved(count, seeds):
    return stopped([*range(1, count + 1)] + [math.inf] * (seeds - count), 100)


def runs(most):
    return st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=most)


def test_five_of_ten_against_none():
    estimate = statistics.time_ratio(*some_solved(5, 10), *some_solved(0, 10))
    assert estimate.p == pytest.approx(2 * math.comb(10, 5) / math.comb(20, 5))
    assert round(estimate.p, 3) == 0.033
    assert (estimate.low, estimate.high) == (0, math.inf), "the other five may never solve"
    assert estimate.effect < 1 and "no bound" in estimate.note


def test_many_seeds_are_tested_by_random_permutations():
    exact = 2 * math.comb(60, 5) / math.comb(120, 5)
    assert statistics.time_ratio(*some_solved(5, 60), *some_solved(0, 60)).p == pytest.approx(exact, abs=0.01)


@quick
@given(runs(5), runs(5))
def test_p_is_that_of_every_way_to_split_the_seeds(a, b):
    seeds = a + b

    def is_sooner(one, other):
        return one[1] and (one[0] < other[0] or (one[0] == other[0] and not other[1]))

    def lead(chosen):
        pairs = [(seeds[i], seeds[j]) for i in chosen for j in range(len(seeds)) if j not in chosen]
        return sum(is_sooner(one, other) - is_sooner(other, one) for one, other in pairs)

    leads = np.array([lead(chosen) for chosen in itertools.combinations(range(len(seeds)), len(a))])
    expected = min(1, 2 * np.mean(leads <= leads[0]), 2 * np.mean(leads >= leads[0]))
    assert statistics.time_ratio(*np.transpose(a), *np.transpose(b)).p == pytest.approx(expected)


def test_with_every_seed_solved_p_is_the_exact_mann_whitney():
    a, b = np.random.default_rng(0).lognormal([[7], [7.5]], 1, (2, 30))
    expected = stats.mannwhitneyu(a, b, method="exact").pvalue
    assert statistics.time_ratio(a, [True] * 30, b, [True] * 30).p == pytest.approx(expected)


def test_at_least_so_many_times_is_a_bound():
    estimate = statistics.time_ratio(*stopped(COPY_TIMES, 30_000), *stopped([math.inf] * 10, 30_000))
    assert estimate.effect == estimate.high == pytest.approx(7500 / 30_000), "the sign test's end: the second slowest"


@quick
@given(runs(12), runs(12), st.integers(0, 1000))
def test_the_interval_holds_whenever_the_unsolved_seeds_would_have_solved(a, b, seed):
    random, groups = np.random.default_rng(seed), [np.transpose(one) for one in (a, b)]
    finished = [(times + (1 - solved) * random.lognormal(0, 3, len(times)), solved >= 0) for times, solved in groups]
    seen, whole = statistics.time_ratio(*groups[0], *groups[1]), statistics.time_ratio(*finished[0], *finished[1])
    assert seen.low <= whole.low * (1 + 1e-9) and whole.high <= seen.high * (1 + 1e-9)


def test_seeds_that_solve_after_the_others_stopped_do_not_turn_the_direction():
    estimate = statistics.time_ratio([50] * 8 + [900] * 12, [True] * 20, *some_solved(0, 20))
    assert estimate.p < 0.05 and estimate.effect < 1


def test_a_grid_does_not_bound_what_unsolved_seeds_hide():
    """The settings multiply the time by 10 and by 2, with no interaction, but the budget hides the first."""
    table = pd.DataFrame(itertools.product([1, 10], [1, 2], range(10)), columns=["x", "y", "seed"])
    times, solved = stopped(100 * table.x * table.y * np.random.default_rng(0).lognormal(0, 0.05, 40), 500)
    rows = statistics.grid_effects(table.assign(time=np.log(times), solved=solved), ["x", "y"], "time", solved="solved")
    truth = np.log([10, 2, 1])
    assert ((rows.low <= truth) & (truth <= rows.high)).all()
    assert rows.low[0] > np.log(2) and rows.p[0] < 0.05 < rows.p[2]
