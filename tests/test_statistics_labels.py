"""The statistics read xarray and pandas objects by label, or say why they cannot."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ntm_probe import ProbeError, statistics

RANDOM = np.random.default_rng(0)
DIFFICULTY = RANDOM.normal(0, 10, 16)
A, B = (
    xr.DataArray(RANDOM.normal(mean, 1, (8, 16)) + DIFFICULTY, {"seed": range(8), "episode": range(16)})
    for mean in (3, 0)
)
TIMES = pd.Series([3, 5, 6, 8, 9, 11, 15, 15, 15], pd.RangeIndex(9, name="seed"))
SOLVED = TIMES < 15

FORMS = {
    "transposed": lambda scores: scores.T,
    "sorted": lambda scores: scores.sortby(scores.mean("seed")),
    "with a scalar coordinate": lambda scores: scores.T.assign_coords(step=3),
    "a transposed frame": lambda scores: scores.to_pandas().T[::-1],
    "a long series": lambda scores: scores.T.to_series(),
    "stacked": lambda scores: scores.stack(run=["seed", "episode"]),
}


def numbers(estimate):
    return [estimate.effect, estimate.low, estimate.high, estimate.p, estimate.seeds]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_scores_are_read_by_label(form):
    for given, plain in [
        (statistics.paired(form(A - B)), statistics.paired(A.values - B.values)),
        (statistics.equivalence(form(A - B), 4), statistics.equivalence(A.values - B.values, 4)),
        (statistics.unpaired(A, form(B)), statistics.unpaired(A.values, B.values)),
    ]:
        assert numbers(given) == pytest.approx(numbers(plain))
    assert statistics.detectable_effect(form(A), B) == pytest.approx(statistics.detectable_effect(A.values, B.values))


def test_the_groups_may_have_different_seeds():
    assert statistics.unpaired(A, B.sel(seed=[7, 2, 3, 4])).seeds == 12


@pytest.mark.parametrize("solved", [SOLVED.sort_values(), SOLVED[::-1].to_xarray()], ids=["pandas", "xarray"])
def test_times_and_solved_are_matched_by_seed(solved):
    plain = TIMES.to_numpy(), SOLVED.to_numpy()
    assert statistics.median_time(TIMES, solved) == statistics.median_time(*plain)
    assert statistics.time_ratio(TIMES, solved, 2 * TIMES, solved) == statistics.time_ratio(
        *plain, 2 * plain[0], plain[1]
    )


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (statistics.unpaired, (A[:, :8], B[:, 8:]), "episodes of both groups must have the same labels"),
        (statistics.median_time, (TIMES[1:], SOLVED[:-1]), "same labels, but only one of them has 8"),
        (statistics.paired, (A.sel(seed=0),), "episodes where seeds belong"),
        (statistics.paired, (A.rename(seed="step").T,), "episodes where seeds belong"),
        (statistics.paired, (A.sel(seed=[0, 1, 1]),), "label 1 more than once"),
        (statistics.paired, (A.to_pandas().reset_index(),), "as a column of numbers"),
        (statistics.paired, (A.to_dataset(name="cost"),), "not a Dataset; choose from: cost"),
        (statistics.grid_effects, (A.to_dataset(name="cost"), ["seed"], "cost"), "takes a pandas DataFrame"),
    ],
)
def test_labels_that_do_not_fit_are_refused(function, arguments, cause):
    with pytest.raises(ProbeError, match=cause):
        function(*arguments)
