"""What a probe reads and how it edits, against scikit-learn, a planted code and the published seeds."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.model_selection import GridSearchCV, GroupKFold

import ntm_probe
from ntm_probe.analysis.probe_fits import PENALTIES, Ridge, held_out_score, steering_direction
from ntm_probe.analysis.probes import edit_effects
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from tests.networks import TASK, jittered

EPISODE = np.arange(40).repeat(10)


def test_the_ridge_is_scikit_learns_with_its_penalty_chosen_on_other_episodes():
    rng = np.random.default_rng(0)
    features = 3 + rng.normal(size=(400, 30))
    labels = features[:, :2] + 3 * rng.normal(size=(400, 2))
    search = GridSearchCV(PlainRidge(), {"alpha": PENALTIES}, scoring="neg_mean_squared_error", cv=GroupKFold(4))
    expected = search.fit(features, labels, groups=EPISODE).best_estimator_
    assert PENALTIES[0] < expected.alpha < PENALTIES[-1]
    assert_allclose(Ridge(features, labels, EPISODE).weights(), expected.coef_.T, atol=1e-9)


def test_features_that_only_name_the_episode_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    assert -0.3 < held_out_score(rng.normal(size=(40, 28))[EPISODE], rng.normal(size=40)[EPISODE], EPISODE) < 0.05


def test_an_edit_follows_the_code_and_not_the_weights_that_read_it():
    """The count is in the first unit alone, with the time, which the weights cancel by way of the second."""
    count, time = np.random.default_rng(0).normal(size=(2, 400))
    count, time = count - count.mean() + time - time.mean(), time - time.mean()
    features = np.c_[count + time, time]
    weights = Ridge(features, count[:, None], EPISODE).weights()[:, 0]
    direction = steering_direction(features, count, time[:, None], weights)
    assert_allclose(direction, [1, 0], atol=0.01)


def test_a_count_that_is_kept_in_a_large_memory_is_found():
    model = build_script("scripted-dormant", ScriptSettings(), 0)
    episodes = model.controller.task.sample(128, length=2)
    assert ntm_probe.fit_probe(model, episodes, "memory", "repeats", phase="output").score > 0.99


def test_an_edit_steers_the_count_of_the_published_seeds(published):
    recording = ntm_probe.load(published / "repeat-copy" / "ntm-lstm")
    probed, episodes, steered = recording.task.sample(64), recording.task.sample(16, 1, length=5, repeats=6), []
    for seed in ntm_probe.summary(recording).query("solved").seed:
        model = recording.model(seed)
        found = ntm_probe.fit_probe(model, probed, "controller_cell", "repeats_left")
        ends = ntm_probe.run(model, episodes, [found.edit(-2, step=7)]).output.values[:, 6:, 8] > 0.5
        steered.append((ends.argmax(1) == 5 * 4).mean() > 0.5)
        effects = edit_effects(model, probed, found)
        assert effects["edit_slope"] > 0.03 and effects["step_slope"] == pytest.approx(0, abs=1e-6)
    assert len(steered) == 8 and sum(steered) >= 7


@pytest.mark.parametrize("variable", ["forget_gate", "read_gate", "output"])
def test_the_edit_of_a_gate_is_kept_in_its_range(variable):
    model = jittered({"locations": 5, "columns": 3, "units": 4, "weight_gain": 4})
    episodes = TASK.sample(8, length=2, repeats=2)
    found = ntm_probe.fit_probe(model, episodes, variable, "step")
    with pytest.raises(ntm_probe.ProbeError, match="must stay from 0 to 1"):
        ntm_probe.run(model, episodes, [found.edit(1000)])
    effects = edit_effects(model, episodes, replace(found, deviation=1000))
    assert np.isfinite(list(effects.values())).all() and effects["edit_slope"] != 0
