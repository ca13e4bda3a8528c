"""The analyses and the report say only what is true of models from elsewhere, and of tasks whose layout varies."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ntm_probe
from ntm_probe.analysis.evaluate import Evaluation
from tests.networks import build_network

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
SMALL = {"units": 4, "locations": 6, "columns": 3}


def networks(task, seeds=2, **settings):
    return [build_network(ntm_probe.get_task(task), SMALL | settings, 1000 + seed) for seed in range(seeds)]


def findings(page):
    return " ".join(re.sub("<.*?>", "", "".join(re.findall(r'(?s)class="findings".*?</div>', page.html))).split())


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return ntm_probe.save(networks("copy"), "copy", out=tmp_path_factory.mktemp("saved"), name="theirs", episodes=0)


def test_models_in_memory_have_the_summary_of_their_saved_recording(saved):
    in_memory = ntm_probe.summary(networks("copy"), task="copy")
    pd.testing.assert_frame_equal(in_memory.drop(columns="status"), ntm_probe.summary(saved).drop(columns="status"))
    assert in_memory[["solved_at", "sequences"]].isna().all(axis=None)
    assert in_memory.attrs["notes"] == ["models: 0 of 2 seeds solved (under 1 bit a sequence)."]


def test_a_saved_recording_has_no_time_to_solve_and_no_budget(saved, tmp_path, monkeypatch):
    both, options = [saved, shutil.copytree(FIXTURE, tmp_path / "ours")], {"episodes": 2, "solved_below": 1000}
    table = ntm_probe.compare(both, at={"length": 2}, **options)
    assert "solved_at" not in table["measure"].array and table["budget_a"].isna().all()
    assert "Nothing is known of the training of theirs" in table.attrs["notes"][-1]
    monkeypatch.setattr("ntm_probe.reports.results.claims_about", lambda task: {})
    monkeypatch.setattr("ntm_probe.reports.sections.plot_ablations", lambda *_: ntm_probe.plot_curves(FIXTURE))
    said = findings(ntm_probe.report(both, at={"length": 2}, programs=0, **options))
    assert re.search(
        r"theirs solves the task in 2 of 2 seeds; its median seed ends at [\d.]+ bits per sequence\. It was", said
    )
    assert re.search(r"ours solves the task in (\d) of \1 seeds?, after a median of", said)


def test_a_report_on_models_in_memory_names_no_command():
    models = {"small": networks("copy-series"), "large": networks("copy-series", units=6)}
    page = ntm_probe.report(models, task="copy-series", at={"problems": 2}, episodes=2)
    assert "small solves the task in 0 of 2 seeds" in findings(page) and "for an unknown time" in findings(page)
    assert "ntm_probe report" not in page.html and "paper" not in findings(page)


@pytest.mark.parametrize("name", ["stack", "queue", "copy-series"])
def test_a_step_of_a_sweep_names_a_phase_only_if_every_episode_is_in_it(name):
    task, model = ntm_probe.get_task(name), networks(name, 1)
    sizes = {next(iter(task.training_sizes)): 2}
    table = ntm_probe.patch(model, "controller", task, at=sizes, episodes=8)
    episodes = task.sample(8, **task.largest_sizes | sizes)
    for step, phase in table.groupby("step")["phase"].first().items():
        present = {task.phases[code] for code in episodes.phase[episodes.valid[:, step], step]}
        assert phase == (present.pop() if len(present) == 1 else "mixed")
    assert "mixed" in table["phase"].array and np.isfinite(table["restored"]).all()


def test_some_rows_of_a_table_are_still_its_result():
    table = ntm_probe.evaluate(networks("queue"), "queue", at={"pushes": [2, 3]}, episodes=2)
    result = Evaluation.of(table[table["seed"] == 1])
    assert (result.task, result.episodes, len(result.table)) == ("queue", 2, 2)
