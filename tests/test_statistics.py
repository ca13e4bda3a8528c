"""The statistics against worked values, SciPy's own tests, and exact enumeration."""

import dataclasses
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ntm_probe import ProbeError, statistics

quick = settings(derandomize=True, deadline=None, max_examples=150)


def scores(episodes=3):
    """Small whole numbers, so that ties are common."""
    return st.lists(st.lists(st.integers(-3, 12), min_size=episodes, max_size=episodes), min_size=1, max_size=12)


def assert_speaks_plainly(estimate):
    assert 0 < estimate.p <= 1
    assert estimate.low <= estimate.effect <= estimate.high or math.isnan(estimate.effect)
    assert estimate.note or (math.isfinite(estimate.effect) and 0 < estimate.high - estimate.low < math.inf)
    assert "nan" not in str(estimate)


@pytest.mark.parametrize("seeds", [6, 9, 10, 20, 101])
def test_paired_without_episodes_is_the_sign_test(seeds):
    values = np.random.default_rng(seeds).normal(1.2, 1, seeds)
    estimate, reference = statistics.paired(values, null=0.5), stats.quantile_test(values, q=0.5)
    assert estimate.effect == np.median(values)
    assert (estimate.low, estimate.high) == tuple(reference.confidence_interval())
    assert estimate.p == pytest.approx(reference.pvalue)


def test_paired_takes_means_over_episodes_and_then_the_median():
    assert statistics.paired([[0, 0, 3], [0, 0, 6], [0, 0, 300]]).effect == 2


def test_identical_seeds_leave_the_t_interval_over_episodes():
    episodes = np.random.default_rng(0).normal(0.3, 1, 40)
    estimate, reference = statistics.paired(np.tile(episodes, (40, 1))), stats.ttest_1samp(episodes, 0)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(reference.confidence_interval()), abs=1e-4)
    assert estimate.p == pytest.approx(reference.pvalue, rel=1e-3)


def test_one_wild_seed_does_not_hide_the_others():
    differences = np.random.default_rng(0).normal(1, 0.1, (10, 16))
    differences[0] = np.random.default_rng(1).exponential(1e6, 16)
    assert 0.9 < statistics.paired(differences).low < statistics.paired(differences).high < 1.1


@pytest.mark.parametrize(("seeds", "other_seeds"), [(4, 4), (5, 8), (10, 10), (60, 60)])
def test_unpaired_with_equal_spreads_is_the_mann_whitney_test(seeds, other_seeds):
    a, b = np.linspace(0, 1, seeds) + 0.3137, np.linspace(0, 1, other_seeds)
    method = "exact" if seeds < 50 else "asymptotic"
    estimate = statistics.unpaired(a, b)
    assert estimate.effect == pytest.approx(0.3137)
    assert estimate.p == pytest.approx(stats.mannwhitneyu(a, b, method=method).pvalue)
    outside, inside = (stats.mannwhitneyu(a - estimate.low + step, b, method=method).pvalue for step in (1e-9, -1e-9))
    assert outside < 0.05 <= inside


def test_unpaired_cancels_what_an_episode_adds_to_both_models():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 10, 16))
    difficulty = random.normal(0, 100, 16)
    plain, shifted = statistics.unpaired(a, b), statistics.unpaired(a + difficulty, b + difficulty)
    assert dataclasses.astuple(shifted) == pytest.approx(dataclasses.astuple(plain))


@quick
@given(scores(), st.integers(-3, 12))
def test_paired_p_agrees_with_its_interval(values, null):
    estimate = statistics.paired(values, null=null)
    assert_speaks_plainly(estimate)
    assert (estimate.p < 0.05) == (estimate.side(null) is not None)
    assert estimate.p >= statistics.smallest_p(len(values)) * (1 - 1e-9)


@quick
@given(scores(1), scores(1))
def test_unpaired_p_agrees_with_its_interval_either_way_round(a, b):
    estimate, swapped = statistics.unpaired(a, b), statistics.unpaired(b, a)
    assert_speaks_plainly(estimate)
    assert (estimate.p < 0.05) == (estimate.side() is not None)
    assert (swapped.effect, swapped.low, swapped.p) == pytest.approx((-estimate.effect, -estimate.high, estimate.p))


@quick
@given(scores(), st.floats(0.1, 12))
def test_equivalence_is_shown_when_the_interval_is_inside_the_margin(values, margin):
    estimate = statistics.equivalence(values, margin)
    assert (estimate.p < 0.05) == (-margin < estimate.low and estimate.high < margin)


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        (statistics.paired([]), "no seeds"),
        (statistics.paired(np.empty((0, 64))), "no seeds"),
        (statistics.equivalence([], 0.5), "no seeds"),
        (statistics.unpaired(np.ones((10, 8)), []), "no seeds to measure in one group"),
        (statistics.paired(np.zeros((10, 8))), "no variance"),
        (statistics.unpaired(np.zeros((10, 8)), np.ones((10, 8))), "no variance"),
        (statistics.paired([0] * 9 + [1]), "no width"),
        (statistics.paired([1, 2, 3, 4, 5]), "at least 6 seeds"),
        (statistics.unpaired([1, 2, 3], [7, 8, 9]), "at least 4 seeds each"),
        (statistics.unpaired([10, 20, 30, 40], [0, 0, 0, 0]), "too few"),
        (statistics.share(0, 0), "no seeds"),
        (statistics.share_difference(0, 0, 3, 5), "no seeds"),
        (statistics.median_time([], []), "no seeds"),
        (statistics.median_time([9] * 10, [False] * 10), "0 of 10 seeds solved"),
        (statistics.time_ratio([], [], [1], [True]), "no seeds"),
        (statistics.time_ratio([9] * 5, [False] * 5, [7] * 5, [False] * 5), "No seed of either"),
        (statistics.time_ratio([0] * 5, [True] * 5, [0] * 5, [True] * 5), "same time"),
    ],
)
def test_data_that_cannot_decide_says_so(estimate, words):
    assert words in str(estimate)
    assert_speaks_plainly(estimate)


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (statistics.paired, ([1, np.nan, 2],), "1 of 3 are NaN"),
        (statistics.paired, ([[1, 2], [3]],), "rectangular"),
        (statistics.paired, (np.ones((2, 2, 2)),), "seed, episode"),
        (statistics.paired, (np.ones((2, 0)),), "an episode or more"),
        (statistics.unpaired, (np.ones((5, 8)), np.ones((5, 9))), "8 and 9"),
        (statistics.equivalence, ([1], 0), "positive"),
        (statistics.share, (11, 10), "11 of 10"),
        (statistics.share, (0.5, 10), "whole numbers"),
        (statistics.holm, ([0.5, 2],), "from 0 to 1"),
        (statistics.median_time, ([1, None], [True, False]), "how long it trained"),
        (statistics.median_time, ([1, 2], [True]), "both be"),
        (statistics.median_time, ([-1], [True]), "negative"),
    ],
)
def test_bad_input_is_named(function, arguments, words):
    with pytest.raises(ProbeError, match=words):
        function(*arguments)


def test_a_share_has_the_exact_interval():
    estimate = statistics.share(10, 10)
    assert (estimate.low, estimate.high, estimate.p) == pytest.approx((0.025**0.1, 1, 2 / 1024))


@pytest.mark.parametrize(("seeds", "needed"), [(0, 1), (5, 6), (6, 6), (8, 8), (9, 8), (10, 9), (20, 15)])
def test_verdicts_follow_the_sign_tests_table(seeds, needed):
    for count in range(seeds + 1):
        expected = "supported" if count >= needed else "refuted" if seeds - count >= needed else "inconclusive"
        assert statistics.verdict(count, seeds).verdict == expected


def test_an_inconclusive_verdict_gives_its_reason():
    assert "no seeds" in statistics.verdict(0, 0).reason
    assert "at least 6 seeds" in statistics.verdict(5, 5).reason
    assert "split" in statistics.verdict(5, 10).reason
    assert "lean" in statistics.verdict(8, 10).reason


@pytest.mark.parametrize("seeds", [5, 10, 20])
def test_a_difference_of_shares_is_calibrated_at_every_pair_of_true_shares(seeds):
    counts = np.arange(seeds + 1)
    estimates = [[statistics.share_difference(a, seeds, b, seeds) for b in counts] for a in counts]
    low, high, p = (
        np.array([[getattr(one, name) for one in row] for row in estimates]) for name in ("low", "high", "p")
    )
    for a, b in itertools.product(np.linspace(0, 1, 21), repeat=2):
        chances = np.outer(stats.binom.pmf(counts, seeds, a), stats.binom.pmf(counts, seeds, b))
        assert chances[(low <= a - b) & (a - b <= high)].sum() >= 0.92
        assert a != b or chances[p < 0.05].sum() <= 0.05


def test_holm_is_monotone_and_keeps_the_order():
    assert statistics.holm([0.04, 0.001, 0.5, 0.03]) == pytest.approx([0.09, 0.004, 0.5, 0.09])
    assert len(statistics.holm([])) == 0


@pytest.mark.parametrize("tests", [1, 8, 30])
def test_the_seeds_needed_are_the_fewest_that_pass_holm(tests):
    def passes(estimate):
        return statistics.holm([estimate.p] * tests)[0] < 0.05

    one, two = statistics.seeds_needed(tests=tests), statistics.seeds_needed(tests=tests, groups=2)
    assert [passes(statistics.paired(np.arange(n) + 99)) for n in (one - 1, one)] == [False, True]
    assert [passes(statistics.unpaired(np.arange(n) + 99, np.arange(n))) for n in (two - 1, two)] == [False, True]
    assert statistics.too_few_seeds(one - 1, tests=tests)
    assert not statistics.too_few_seeds(one, tests=tests)


def test_the_detectable_effect_has_the_stated_power():
    values = 3 * stats.zscore(np.arange(10), ddof=1)
    # The sign test on ten seeds needs nine above zero, so its power is a binomial tail.
    above_zero = stats.norm.cdf(statistics.detectable_effect(values) / 3)
    assert stats.binom.sf(8, 10, above_zero) == pytest.approx(0.8, abs=0.04)
    a, b = np.random.default_rng(1).normal(0, 3, (2, 2000, 10))
    found = stats.mannwhitneyu(a + statistics.detectable_effect(values, values), b, axis=1).pvalue < 0.05
    assert found.mean() == pytest.approx(0.8, abs=0.05)
    assert statistics.detectable_effect(values, tests=8) > statistics.detectable_effect(values)
    assert statistics.detectable_effect(values[:3], values[:3]) == math.inf


def test_the_median_time_counts_unsolved_seeds():
    times = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10.0])
    assert dataclasses.astuple(statistics.median_time(times, times > 0))[:3] == (5.5, 2, 9)
    assert dataclasses.astuple(statistics.median_time(times.clip(max=7), times < 7))[:3] == (5.5, 2, math.inf)
    assert statistics.median_time(times.clip(max=5), times < 5).effect == math.inf
    # Survival is 4/5 after time 1, then 8/15 after 3, and 4/15 after 4.
    assert statistics.median_time([1, 2, 3, 4, 5], [True, False, True, True, True]).effect == 4


def test_separated_groups_have_a_finite_ratio_and_interval():
    times, solved = np.linspace(5000, 9000, 10), [True] * 10
    estimate = statistics.time_ratio(times, solved, 20 * times, solved)
    assert estimate.effect == pytest.approx(0.05)
    assert 0.03 < estimate.low < estimate.high < 0.07
    assert estimate.p < 0.001


def test_a_group_that_never_solves_bounds_the_ratio():
    estimate = statistics.time_ratio(np.linspace(5000, 9000, 10), [True] * 10, [50_000] * 10, [False] * 10)
    assert estimate.low == 0
    assert 0.1 <= estimate.effect <= estimate.high <= 0.18
    assert estimate.p < 0.001
    assert "upper bound" in estimate.note


def test_a_short_budget_is_no_evidence_of_slowness():
    estimate = statistics.time_ratio(np.linspace(5000, 9000, 10), [True] * 10, [100] * 10, [False] * 10)
    assert estimate.p == 1
    assert estimate.side(1) is None


runs = st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1, max_size=12).map(np.transpose)


@quick
@given(runs, runs)
def test_any_censoring_gives_a_coherent_ratio(a, b):
    estimate, swapped = statistics.time_ratio(*a, *b), statistics.time_ratio(*b, *a)
    assert_speaks_plainly(estimate)
    assert_speaks_plainly(statistics.median_time(*a))
    assert swapped.p == pytest.approx(estimate.p)
    if not math.isnan(estimate.effect):
        assert 0 < estimate.effect < math.inf
        assert 1 / swapped.high == pytest.approx(estimate.low)
        assert 1 / swapped.effect == pytest.approx(estimate.effect)


def grid(seeds=6, **levels):
    table = pd.DataFrame(itertools.product(*levels.values(), range(seeds)), columns=[*levels, "seed"])
    return table.assign(cost=np.random.default_rng(0).normal(0, 0.01, len(table)))


def test_a_grid_recovers_its_effects_despite_a_failed_seed():
    table = grid(seeds=10, locations=[32, 128], without=[None, "shift", "sharpen"], heads=[1, 2])
    table["cost"] += -5 * (table.locations == 128) + 3 * (table.without == "shift")
    table.loc[0, "cost"] = 1e6
    rows = statistics.grid_effects(table, ["locations", "without", "heads"], "cost")
    assert rows.term.tolist() == ["setting"] * 4 + ["interaction"] * 5
    assert rows.level[:4].tolist() == [128, "shift", "sharpen", 2]
    assert rows.effect.tolist() == pytest.approx([-5, 3] + [0] * 7, abs=0.02)
    assert (rows.p < 0.05).tolist() == [True, True] + [False] * 7


def test_an_interaction_is_the_difference_of_two_effects_from_the_baseline():
    table = grid(locations=[32, 128], heads=[1, 2])
    table["cost"] += 7 * ((table.locations == 128) & (table.heads == 2))
    row = statistics.grid_effects(table, ["locations", "heads"], "cost").iloc[-1]
    assert 6.9 < row.low < row.effect < row.high < 7.1
    assert row.p < 0.05
    row = statistics.grid_effects(table, ["locations", "heads"], "cost", baseline={"locations": 128}).iloc[-1]
    assert (row.level, row.baseline, row.other_level, round(row.effect)) == (32, 128, 2, -7)


def test_a_grid_says_what_it_cannot_measure():
    table = grid(seeds=3, x=[0, 1], y=[0, 1])
    assert "too few" in statistics.grid_effects(table, ["x", "y"], "cost").note.iloc[-1]
    assert statistics.grid_effects(table[table.x == table.y], ["x", "y"], "cost").note.str.contains("no cells").all()
    assert statistics.grid_effects(table.assign(cost=0), ["x", "y"], "cost").p.eq(1).all()
    assert statistics.grid_effects(table[table.x == 0], ["x"], "cost").empty
    with pytest.raises(ProbeError, match="choose a baseline from: 0, 1"):
        statistics.grid_effects(table, ["x"], "cost", baseline={"x": 5})
    with pytest.raises(ProbeError, match="did you mean 'cost'"):
        statistics.grid_effects(table, ["x"], "costs")


@settings(quick, max_examples=40)
@given(
    st.integers(1, 7).flatmap(lambda n: st.lists(st.integers(0, 4), min_size=4 * n, max_size=4 * n)), st.integers(0, 6)
)
def test_any_grid_gives_coherent_rows(costs, interaction):
    table = grid(seeds=len(costs) // 4, x=[0, 1], y=[0, 1])
    rows = statistics.grid_effects(table.assign(cost=costs + interaction * table.x * table.y), ["x", "y"], "cost")
    for row in rows.loc[:, "effect":].itertuples(index=False):
        estimate = statistics.Estimate(*row)
        assert_speaks_plainly(estimate)
        assert (estimate.p < 0.05) == (estimate.side() is not None) or "among 3 tests" in estimate.note
