"""The slips that people make in Python each get a ProbeError that says what to pass."""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import ntm_probe
from ntm_probe import ProbeError

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
COPY = ntm_probe.get_task("copy")
ANALYSES = ["summary", "evaluate", "ablate", "patch", "compare", "compare_claims", "report", "test", "track_heads"]
PLOTS = {
    "plot_evaluation": "evaluate",
    "plot_ablations": "ablate",
    "plot_comparison": "compare",
    "plot_patch": "patch",
    "plot_probe": "probe",
}


@pytest.fixture(scope="module")
def recording():
    return ntm_probe.load(FIXTURE)


@pytest.mark.parametrize("name", [*ANALYSES, "learning_curves", "load"])
@pytest.mark.parametrize(
    "wrong", [COPY, type(COPY), COPY.sample(2), pd.DataFrame({"a": [1]}), xr.Dataset(), None], ids=type
)
def test_what_is_not_a_recording_or_a_model(name, wrong):
    with pytest.raises(ProbeError, match="expected a recording"):
        getattr(ntm_probe, name)(wrong)


@pytest.mark.parametrize("name", ANALYSES)
def test_a_model_without_its_task(name, recording):
    with pytest.raises(ProbeError, match='task="copy"'):
        getattr(ntm_probe, name)(recording.model(0))


@pytest.mark.parametrize("name", PLOTS)
def test_what_is_not_the_table_of_a_figure(name, recording):
    for wrong in recording, FIXTURE, ntm_probe.summary(recording):
        with pytest.raises(ProbeError, match=rf"the table that ntm_probe.{PLOTS[name]}\("):
            getattr(ntm_probe, name)(wrong)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda one: ntm_probe.evaluate("copy", one.model(0)), "come first"),
        (lambda one: ntm_probe.compare(one, one), "in a list"),
        (lambda one: ntm_probe.evaluate(one.model(0), COPY.sample(2)), "expected a Task"),
        (lambda one: ntm_probe.evaluate(one, at=20), "dictionary of sizes"),
        (lambda one: ntm_probe.report(one, at=20), "dictionary of sizes"),
        (lambda one: ntm_probe.evaluate(one, set="locations=8"), "set must be a dictionary"),
        (lambda one: ntm_probe.evaluate(one, episodes=COPY.sample(2)), "number of episodes"),
        (lambda one: ntm_probe.evaluate([one, one.model(0)], "copy"), "name each"),
        (lambda one: ntm_probe.ablate([one, one]), "one recording"),
        (lambda one: ntm_probe.ablate(one, COPY.sample(2)), "names of mechanisms"),
        (lambda one: ntm_probe.patch(one, COPY.sample(2)), "names of hook points"),
        (lambda one: ntm_probe.summary(one.model(0), "copy"), "task="),
        (lambda one: ntm_probe.report(one, COPY), "task="),
        (lambda one: ntm_probe.probe(one, "controller", "step", episodes=COPY.sample(2)), "number of episodes"),
        (lambda one: ntm_probe.fit_probe(one, COPY.sample(8), "controller", "step"), "recording.model"),
        (lambda one: ntm_probe.fit_probe(one.model(0), xr.Dataset(), "controller", "step"), "expected episodes"),
        (lambda one: ntm_probe.plot_curves(ntm_probe.summary(one)), "learning_curves"),
    ],
)
def test_arguments_in_the_wrong_place(recording, call, advice):
    with pytest.raises(ProbeError, match=advice):
        call(recording)


def test_recordings_may_come_in_any_collection(recording):
    for several in {"a": recording}.values(), FIXTURE.parent.glob(FIXTURE.name), pd.Series([str(FIXTURE)]):
        assert len(ntm_probe.summary(several)) == len(recording.seeds)


@pytest.mark.parametrize("name", ["plot_verdicts", "plot_formation", "plot_bayes", "plot_priorities", "track"])
def test_what_is_not_the_result_that_a_function_takes(name, recording):
    for wrong in recording, ntm_probe.summary(recording):
        with pytest.raises(ProbeError, match=r"expected what ntm_probe\.\w+\(\.\.\.\) returns"):
            getattr(ntm_probe, name)(wrong)
