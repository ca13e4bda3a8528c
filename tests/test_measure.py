"""`task.measure` scores the logits of the episodes that it is given, or says why it cannot."""

import numpy as np
import pytest
import xarray as xr
from scipy.special import expit

from ntm_probe import ProbeError
from tests.networks import TASKS

COPY = TASKS["copy"]


def logits_for(episodes):
    values = np.random.default_rng(0).normal(size=episodes.target.shape)
    dims = "episode", "step", "output_channel"
    return xr.DataArray(values, [(dim, np.arange(size)) for dim, size in zip(dims, values.shape, strict=True)])


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_sorted_and_transposed_array_scores_the_same(task):
    episodes = task.sample(8)
    logits = logits_for(episodes)
    shuffled = logits.sortby(list(logits.dims), ascending=False).transpose()
    for score in task.measure, task.diagnose:
        np.testing.assert_equal(score(episodes, shuffled), score(episodes, logits.values))


MISTAKES = {
    "one episode": (lambda logits: logits.values[0], "must have shape"),
    "one episode, kept as a batch": (lambda logits: logits.values[:1], "must have shape"),
    "one channel": (lambda logits: logits.values[..., :1], "must have shape"),
    "one labelled episode": (lambda logits: logits.sel(episode=0), "must have the dimensions"),
    "cut": (lambda logits: logits.sel(step=slice(2, None)), "must have step 0 to 8"),
    "other episodes": (lambda logits: logits.assign_coords(episode=np.arange(8, 16)), "has episode 8"),
    "repeated": (lambda logits: logits.sel(episode=[0] * 8), "more than once"),
    "probabilities": (lambda logits: expit(logits.values), "probabilities"),
    "an untrained model's probabilities": (lambda logits: expit(-abs(logits) / 20), "probabilities"),
    "bits": (lambda logits: logits.values > 0, "signed numbers"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("score", [COPY.measure, COPY.diagnose])
def test_what_is_not_these_episodes_logits_is_refused(mistake, score):
    episodes, (spoil, cause) = COPY.sample(8, length=4), MISTAKES[mistake]
    with pytest.raises(ProbeError, match=cause):
        score(episodes, spoil(logits_for(episodes)))


@pytest.mark.parametrize("logit", [0.0, 0.01])
def test_logits_at_chance_are_not_taken_for_probabilities(logit):
    episodes = COPY.sample(2, length=4)
    assert COPY.measure(episodes, np.full(episodes.target.shape, logit))["cost"] == pytest.approx(32, abs=0.1)
