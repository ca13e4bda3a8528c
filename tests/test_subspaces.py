"""Twins of another size and the search for a subspace, against scripts in which the answer was planted."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import ntm_probe
from ntm_probe import Patch, ProbeError, patch
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.figures.style import to_bytes
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.twins import other_sizes
from tests.networks import TASK, jittered
from tests.pages import run_page

SEARCH = {"corrupt": "repeats", "at": {"length": 2}, "episodes": 18, "step": 3, "rank": 1}
NETWORK = ModelSet(TASK, "small", [SeedModel(0, jittered({"locations": 7, "columns": 3, "units": 6}), True)])


def script(name, **settings):
    return build_script(f"scripted-{name}", ScriptSettings(locations=8, **settings), 0)


@pytest.fixture
def short_search(monkeypatch):
    """A script runs in PyTorch, which is slow. This much finds the dormant path, so it would find another."""
    monkeypatch.setattr("ntm_probe.analysis.subspace_search.UPDATES", 15)


def test_the_page_gives_back_the_planted_direction(tmp_path):
    page = run_page("subspaces.md", tmp_path)
    found, row, planted = page["found"], page["row"], page["model"].controller.planted.numpy()
    assert row.directions[0] @ planted > 0.99 and abs(planted).max() < 0.7
    assert set(found.finding) == {"found"} and found.answer_restored.min() > 0.95 and found.answer_random.max() < 0.3
    assert row.slope == pytest.approx(1, abs=0.05)
    assert np.isnan(row.places[0]) and np.diff(row.places[[2, 4, 6, 8, 10]]) == pytest.approx([2] * 4, abs=0.1)
    for trace in page["patched"], page["steered"]:
        assert ((trace.output.values[..., 8] > 0.5).argmax(1) == 3 + 2 * 4).all()
    uphill = page["uphill"].values
    assert uphill @ planted / np.linalg.norm(uphill) < -0.99


def test_a_dormant_path_is_flagged_though_the_runs_do_vary_along_it(short_search):
    table = patch(script("dormant"), "controller", TASK, **SEARCH)
    assert table.answer_restored.min() > 0.9 and table.r2.min() > 0.99
    assert set(table.finding) == {"dormant"} and table[["answer_whole", "in_range"]].max(axis=None) < 0.05
    assert "dormant path" in " ".join(table.attrs["notes"]) and b"dormant" in to_bytes(
        ntm_probe.plot_patch(table), "svg"
    )


def test_a_variable_that_is_not_there_is_not_found(short_search):
    """The controller holds a copy that nothing reads, and the reads hold none at all. It is in the memory."""
    model = script("dormant", dial=0)
    table = patch(model, ["controller", "read_vector"], TASK, **SEARCH)
    assert set(table.finding) == {"not found"} and table.answer_restored.max() < 0.05
    assert patch(model, "memory", TASK, **SEARCH | {"rank": None}).answer_restored.min() > 0.95


def test_the_score_is_that_of_a_users_patch_along_the_directions_on_fresh_pairs():
    table = patch(NETWORK, "controller", at={"length": 3, "repeats": 1}, episodes=8, step=[2, 7], rank=2)
    row, model, clean = table.iloc[0], NETWORK.model, TASK.sample(8, length=3, repeats=1)
    corrupted = TASK.corrupt(clean, "item", None)
    donor, own = (ntm_probe.run(model, episodes) for episodes in (clean, corrupted))
    patched = ntm_probe.run(model, corrupted, Patch("controller", donor, step=2, along=row.directions))
    weight = (donor.output - own.output).where(own.scored)
    expected = (weight * (patched.logits - own.logits)).sum() / (weight * (donor.logits - own.logits)).sum()
    assert row.restored == pytest.approx(float(expected), abs=1e-3) and abs(row.restored) > 0.01
    assert_allclose(row.directions @ row.directions.T, np.eye(2), atol=1e-5)
    assert table.untrained.notna().all() and table[["slope", "places"]].isna().all(axis=None)
    assert ntm_probe.plot_patch(table).axes[0].get_xlabel() == "step patched"


def test_the_full_rank_is_the_whole_hook_point():
    table = patch(NETWORK, "state", corrupt="length", at={"length": 3, "repeats": 2}, episodes=4, step=[4, 9], rank=3)
    assert set(table.hook) == {"controller", "controller_cell", "read_vector", "memory"}
    rows = table[table.hook == "read_vector"]
    assert_allclose(rows.restored, rows.whole, atol=1e-3)


@pytest.mark.parametrize("size", ["length", "repeats"])
def test_the_state_of_a_twin_of_another_size_gives_its_answers(size):
    """All that a plain network knows is its state, and after the delimiter both twins' input is blank."""
    model = jittered({"read_heads": 0, "units": 6, "forget_bias": 3})
    plain, sizes = ModelSet(TASK, "plain", [SeedModel(0, model, True)]), {"length": 3, "repeats": 2}
    row = patch(plain, "controller_cell", corrupt=size, at=sizes, episodes=4, step=4).iloc[0]

    clean = TASK.sample(4, **sizes)
    twins = clean.changed(**{size: other_sizes(clean, size, Stream.CORRUPTION.rng(0))})
    moved = whole = 0
    for pair in range(4):  # Clean into corrupted, by one whole run for each pair. The twin runs on with blank input.
        start, donor = twins.sizes["length"][pair] + 1, model(clean[pair])
        run_on = twins[pair].changed(repeats=10)
        run_on.input[:, :start] = twins.input[pair, :start]
        given = Patch("controller_cell", donor, from_step=4, step=start)
        own, patched = (model(run_on, edits)["logits"][0, start : start + 7] for edits in ([], [given]))
        weight = donor["output"][0, 4:] - own.sigmoid()
        moved, whole = moved + (weight * (patched - own)).sum(), whole + (weight * (donor["logits"][0, 4:] - own)).sum()
    assert row.restored == pytest.approx((moved / whole).item(), abs=1e-3) and row.restored > 0.3


def test_on_copy_a_long_twins_memory_lets_a_short_run_go_on():
    model = build_script("scripted-rewind", ScriptSettings(locations=24), 0)
    table = patch(model, "memory", "copy", corrupt="length", episodes=8, step=20).set_index("direction")
    assert table.answer_restored["clean-into-corrupted"] > 0.95 and np.isnan(table.restored["corrupted-into-clean"])
    notes = patch(model, "memory", "copy", corrupt="length", at={"length": 1}, episodes=2, step=1).attrs["notes"]
    assert "summary is of corrupted-into-clean" in notes[1] and notes[2].startswith(
        "memory restores half or more at step 1"
    )


@pytest.mark.parametrize(
    ("task", "size", "at"),
    [("stack", "pushes", {"pushes": 3}), ("recall", "items", {"items": 3}), ("sort", "top", {"items": 12})],
)
def test_other_tasks_have_twins_of_other_sizes(task, size, at):
    task = ntm_probe.get_task(task)
    model = ntm_probe.training.settings.resolve(task, {"units": 4, "locations": 7}).build(0)
    table = patch(ModelSet(task, "small", [SeedModel(0, model, True)]), "controller", corrupt=size, at=at, episodes=4)
    assert not np.isinf(table.restored).any() and (size == "top" or table.restored.abs().max() > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 0}, "rank must be a whole number from 1 up"),
        ({"rank": 1.5}, "not 1.5"),
        ({"rank": 7}, "controller has 6 numbers, so rank can be at most 6, not 7"),
        ({"rank": 1, "hooks": "Read-Weights"}, "read_weights is a distribution"),
        ({"rank": 1, "by": "unit"}, "cannot go with by"),
    ],
)
def test_a_bad_rank_is_refused(options, message):
    with pytest.raises(ProbeError, match=message):
        patch(NETWORK, **{"hooks": "controller"} | options)


def test_the_command_prints_the_directions_whole(command, published):
    line = f"patch {published}/repeat-copy/ntm-lstm controller_cell --at length=1 --at repeats=1 --step 0 --episodes 2"
    rows = json.loads(command(*line.split(), "--rank", "2", "--format", "json")[1])
    assert torch.tensor(pd.DataFrame(rows).directions.tolist()).shape == (20, 2, 100)
