"""The comparisons of the DNC with the NTM, against scripts; and what the NTM paper's claims make of a DNC."""

import numpy as np
import pytest

import ntm_probe
from ntm_probe.claims.claim import FAILS, INAPPLICABLE
from ntm_probe.claims.comparisons.reuse import overflowing
from ntm_probe.training.settings import resolve, settable
from tests.claim_cases.case import script
from tests.networks import build_network

pytestmark = pytest.mark.usefixtures("quick_scripts")


def verdict(claim, task, dnc, ntm, at):
    models = {name: [script(name, seed, **settings) for seed in range(6)] for name, settings in (dnc, ntm)}
    return ntm_probe.compare_claims(models, task, episodes=16, at=at).set_index("claim").loc[claim, "verdict"]


@pytest.mark.parametrize(
    ("unfreed", "unerased", "expected"),
    [(0, 1, "supported"), (0, 0.1, "supported"), (0, 0.03, "refuted"), (0, 0, "refuted"), (1, 1, "refuted")],
)
def test_only_the_dnc_reuses_rows(unfreed, unerased, expected):
    dnc, ntm = ("scripted-free", {"dial": unfreed}), ("scripted-ring", {"dial": unerased})
    assert verdict("only-dnc-reuses-rows", "copy-series", dnc, ntm, {"problems": 5}) == expected


@pytest.mark.parametrize(("spill", "expected"), [(0, "supported"), (0.6, "supported"), (0.8, "refuted")])
def test_the_dnc_generalises_as_far(spill, expected):
    dnc, ntm = ("scripted-blur", {"dial": spill, "locations": 64}), ("scripted-rewind", {"locations": 64})
    assert verdict("dnc-generalises-as-far", "copy", dnc, ntm, {"length": 56}) == expected


@pytest.mark.parametrize("rows", [4, 11, 128])
@pytest.mark.parametrize("task", ["copy-series", "queue", "stack"])
def test_an_overflow_has_more_items_than_rows_but_room_for_those_needed(task, rows):
    episodes = overflowing(ntm_probe.get_task(task), rows)
    waiting = (episodes.shown.astype(int) - episodes.scored).cumsum(1)
    assert waiting.min() == 0 and waiting.max() <= rows // 2 and (episodes.shown.sum(1) > rows).all()
    assert np.isclose(episodes.shown.sum(1).mean(), 2 * rows, rtol=0.2)


@pytest.mark.parametrize("task", ["copy", "copy-series", "repeat-copy", "recall", "ngrams", "sort"])
def test_every_claim_either_runs_on_a_dnc_or_says_what_it_lacks(task):
    model = build_network(ntm_probe.get_task(task), {"memory": "dnc", "locations": 16, "units": 8}, 0)
    table = ntm_probe.test(model, task=task, all_seeds=True, episodes=8).set_index("claim")
    assert not table["seeds_supporting"].any()
    assert set(table["mechanism"].drop("ngram-bayes", errors="ignore")) <= {FAILS, INAPPLICABLE}
    if task == "copy":
        assert table.loc[["copy-array", "dnc-links", "dnc-capacity"], "mechanism"].eq(FAILS).all()
        assert "copy-capacity" not in table.index  # dnc-capacity has all its experiments.
        assert "sharpen" in table.loc["copy-sharpening", "reason"]


def test_a_script_has_the_mechanisms_and_settings_of_its_own_memory(tmp_path):
    assert "sharpness" not in settable(resolve("copy", {"model": "scripted-links"}))
    with pytest.raises(ntm_probe.ProbeError, match="sharpness"):
        resolve("copy", {"model": "scripted-links", "sharpness": 2})
    with pytest.raises(ntm_probe.ProbeError, match="choose from: allocation"):
        resolve("copy-series", {"model": "scripted-free", "without": "shift"})
    whole, unfreed = (
        ntm_probe.record("copy-series", "scripted-free", seeds=1, without=without, out=tmp_path, workers=1)
        for without in ((), "freeing")
    )
    assert ntm_probe.summary([whole, unfreed])["solved"].tolist() == [True, False]
    assert whole.traces["usage"].sizes["location"] == 10
