"""False positives, coverage and power, on simulated studies whose truth is known. Run this file to print the tables."""

import itertools
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from ntm_probe import statistics
from tests.sampling import always_if

SIMULATIONS = 2000
SLOW_SIMULATIONS = 300  # For grids and survival, whose calls cost milliseconds.
EPISODES = 32
SEED_COUNTS = [5, 10, 20]
SHIFT = 2.0

# Seed scores, each with median 0 and standard deviation 1.
PEAKS_MEDIAN = optimize.brentq(lambda x: 0.6 * stats.norm.cdf(x) + 0.4 * stats.norm.cdf(x - 8) - 0.5, -9, 9)
SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: (random.lognormal(size=size) - 1) / stats.lognorm.std(1),
    "two-peaked": lambda random, size: (
        (random.normal(size=size) + 8 * (random.random(size) < 0.4) - PEAKS_MEDIAN) / np.sqrt(1 + 64 * 0.6 * 0.4)
    ),
}
# The standard deviation of an episode's effect on the difference, alike for all seeds. Pairing does not cancel it.
# At 8, its standard error exceeds the seeds' whole spread, and no test could find the shift 80% of the time.
EPISODE_SHIFTS = [0, 2, 8]


def studies(design, shape, seeds, episode_shift):
    """Each study's scores with no true effect: the seed, the episode's difficulty, its shift, and their own noise."""
    random = np.random.default_rng([design == "paired", list(SHAPES).index(shape), seeds, episode_shift])
    for _ in range(SIMULATIONS):
        a, b = random.normal(0, 10, EPISODES) + random.normal(0, 0.5, (2, seeds, EPISODES))
        a += SHAPES[shape](random, (seeds, 1)) + random.normal(0, episode_shift, EPISODES)
        yield a, b if design == "paired" else b + SHAPES[shape](random, (seeds, 1))


def rates(estimates):
    """From studies with no true effect. A true effect would only move each interval by its size (tested below)."""
    outcomes = [
        (one.p < 0.05, one.side() is None, one.low + SHIFT > 0, one.high - one.low < np.inf) for one in estimates
    ]
    return pd.Series(np.mean(outcomes, axis=0), ["false_positives", "coverage", "power", "finite"])


def estimate(design, a, b):
    return statistics.paired(a - b) if design == "paired" else statistics.unpaired(a, b)


def effect_rates(design, *case):
    return rates(estimate(design, a, b) for a, b in studies(design, *case))


def unequal_spread_rates(seeds, other_seeds):
    random = np.random.default_rng([seeds, other_seeds])
    groups = ((random.normal(0, 1, seeds), random.normal(0, 0.01, other_seeds)) for _ in range(SIMULATIONS))
    return rates(statistics.unpaired(a, b) for a, b in groups)


@mock.patch("gc.collect", lambda: 0)  # statsmodels collects in each Holm correction: nine tenths of the time here.
def grid_rates(shape, seeds, simulations):
    """A 2 × 2 grid in which `x` has a large effect. The rows are `y`'s effect and the interaction, both truly 0."""
    random = np.random.default_rng([list(SHAPES).index(shape), seeds])
    table = pd.DataFrame(itertools.product([0, 1], [0, 1], range(seeds)), columns=["x", "y", "seed"])
    outcomes = []
    for _ in range(simulations):
        scores = SHAPES[shape](random, len(table)) + 10 * table.x
        rows = statistics.grid_effects(table.assign(score=scores), ["x", "y"], "score")[1:]
        outcomes.append([(rows.p < 0.05).any(), *((rows.low <= 0) & (rows.high >= 0))])
    return pd.Series(np.mean(outcomes, axis=0), ["false_positives", "setting_coverage", "interaction_coverage"])


def survival_rates(seeds, ratio, simulations, spread=0.5, budgets=(1000, 1000), other_seeds=None):
    """Log-normal times, known to the nearest 25. At a budget of 1000, half of the second group is still unsolved."""
    random = np.random.default_rng([seeds, int(10 * ratio)])
    outcomes = []
    for _ in range(simulations):
        a, b = 1000 * ratio * random.lognormal(0, spread, seeds), 1000 * random.lognormal(0, 0.5, other_seeds or seeds)
        (a, b), (budget_a, budget_b) = (25 * np.round(times / 25) for times in (a, b)), budgets
        found = statistics.time_ratio(np.minimum(a, budget_a), a <= budget_a, np.minimum(b, budget_b), b <= budget_b)
        outcomes.append((found.p < 0.05, found.low - 1e-9 <= ratio <= found.high + 1e-9))
    return pd.Series(np.mean(outcomes, axis=0), ["found", "coverage"])


CASES = list(itertools.product(["paired", "unpaired"], SHAPES, SEED_COUNTS, EPISODE_SHIFTS))
UNEQUAL_CASES = [(5, 5), (10, 10), (20, 20), (5, 20), (10, 20)]


@pytest.mark.parametrize("case", always_if(lambda case: case[2] == 10 or case[2:] == (5, 8), CASES))
def test_effects_are_calibrated_and_powerful(case):
    design, shape, seeds, episode_shift = case
    measured = effect_rates(design, shape, seeds, episode_shift)
    assert measured.false_positives <= 0.07
    assert measured.coverage >= 0.92
    if seeds >= 10:
        assert measured.finite == 1
        assert measured.power >= 0.8 or episode_shift == 8


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_true_effect_moves_the_interval_by_its_size(case):
    for a, b in itertools.islice(studies(*case), 20):
        null, real = estimate(case[0], a, b), estimate(case[0], a + SHIFT, b)
        assert (real.low, real.high) == pytest.approx((null.low + SHIFT, null.high + SHIFT), abs=1e-4)
        assert (real.p < 0.05) == (real.side() is not None)


@pytest.mark.parametrize("seeds", [10, 20])
def test_episode_noise_counts_when_the_median_falls_on_the_far_peak(seeds):
    random = np.random.default_rng(seeds)
    seed_scores = 50 * (random.random((SIMULATIONS, seeds, 1)) < 0.4)  # Six in ten have no effect at all.
    false_positives = [statistics.paired(one + random.normal(0, 5, EPISODES)).p < 0.05 for one in seed_scores]
    assert np.mean(false_positives) <= 0.07


def test_an_interval_over_seeds_alone_fails_the_same_simulation():
    sides = [statistics.paired((a - b).mean(axis=1)).side() for a, b in studies("paired", "normal", 20, 8)]
    assert sides.count(None) / SIMULATIONS < 0.5


@pytest.mark.parametrize(("seeds", "other_seeds"), UNEQUAL_CASES)
def test_unpaired_holds_when_only_one_group_scatters(seeds, other_seeds):
    measured = unequal_spread_rates(seeds, other_seeds)
    assert measured.false_positives <= 0.07
    assert measured.coverage >= 0.92


@pytest.mark.parametrize("shape", SHAPES)
def test_grid_effects_are_calibrated(shape):
    measured = grid_rates(shape, 5, SLOW_SIMULATIONS)
    assert measured.false_positives <= 0.07
    assert min(measured.setting_coverage, measured.interaction_coverage) >= 0.92


@pytest.mark.parametrize("ratio", [1, 0.3])
def test_time_ratio_is_calibrated_under_censoring(ratio):
    measured = survival_rates(10, ratio, SLOW_SIMULATIONS)
    assert measured.found <= 0.07 if ratio == 1 else measured.found >= 0.8
    assert measured.coverage >= 0.92


@pytest.mark.parametrize(("seeds", "other_seeds"), [(5, 5), (10, 10), (20, 20), (20, 5)])
@pytest.mark.parametrize("budget", [1000, np.inf])
@pytest.mark.parametrize("spread", [0.1, 1.5])
def test_time_ratio_covers_when_spreads_differ(seeds, other_seeds, budget, spread):
    assert survival_rates(seeds, 0.3, 1000, spread, (budget, budget), other_seeds).coverage >= 0.92


@pytest.mark.parametrize(("seeds", "other_seeds"), [(5, 20), (10, 10), (20, 5)])
def test_a_larger_budget_does_not_look_like_faster_learning(seeds, other_seeds):
    assert survival_rates(seeds, 1, 1000, budgets=(4000, 800), other_seeds=other_seeds).found <= 0.07


if __name__ == "__main__":
    tables = {
        "design, scores, seeds, episode shift": {case: effect_rates(*case) for case in CASES},
        "seeds that scatter, seeds that agree": {case: unequal_spread_rates(*case) for case in UNEQUAL_CASES},
        "grid: scores, seeds per cell": {
            case: grid_rates(*case, SIMULATIONS) for case in itertools.product(SHAPES, [5, 10])
        },
        "survival: seeds, ratio, spread of the first group, budgets": {
            (seeds, ratio, spread, str(budgets)): survival_rates(seeds, ratio, SIMULATIONS, spread, budgets)
            for ratio, spread in [(1, 0.5), (0.3, 0.5), (0.3, 0.1), (0.3, 1.5)]
            for budgets in [(1000, 1000), (4000, 800), (np.inf, np.inf)]
            for seeds in SEED_COUNTS
        },
    }
    for title, rows in tables.items():
        print(f"\n{title}\n{(100 * pd.DataFrame(rows).T).round(1).to_string()}")
