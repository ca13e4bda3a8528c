"""`patch`, against scripts whose algorithm is known, and against one whole eager run for each cell."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from torch.distributions import Bernoulli

import ntm_probe
from ntm_probe import Normalise, Patch, ProbeError, Roll, patch
from ntm_probe.analysis import patch_sweep
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.figures.style import to_bytes
from ntm_probe.models.scripted import build_script
from ntm_probe.models.scripted.rewind import Rewind
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.training.settings import resolve
from tests.networks import build_network
from tests.pages import mine_source

COPY = ntm_probe.get_task("copy")
SMALL = {"locations": 7, "columns": 5, "units": 6, "read_heads": 2, "initial_memory": "random", "weight_gain": 2}
SCRIPTS = [build_script("scripted-rewind", ScriptSettings(locations=24), seed) for seed in (0, 1)]


def untrained(task=COPY, settings=SMALL, solved=(True,)):
    members = [SeedModel(seed, build_network(task, settings, 1000 + seed), one) for seed, one in enumerate(solved)]
    return ModelSet(task, "<b>a&b $x$", members)


def answer_gap(logits, other):
    """For each episode, summed over steps, from the chance of every one of the 256 vectors."""
    vectors = torch.cartesian_prod(*[torch.tensor([0.0, 1.0], dtype=torch.float64)] * 8)
    p, q = (Bernoulli(logits=one.double()[..., None, :]).log_prob(vectors).sum(-1).exp() for one in (logits, other))
    return (1 - (p * q).sqrt().sum(-1) ** 2).sum(1)


def test_the_changed_item_is_in_memory_and_nowhere_else_between_its_write_and_its_read():
    table = patch(SCRIPTS, task=COPY, at={"length": 8}, episodes=32)
    written, read = 4, 13
    expected = (
        (table.hook == "memory") & table.step.between(written, read - 1)
        | (table.hook == "controller") & (table.step == written)
        | (table.hook == "read_vector") & (table.step == read)
    )
    assert len(table) == 2 * 5 * 17 * 2
    assert_allclose(table.restored, expected.astype(float), atol=0.02)
    assert_allclose(table.answer_restored, expected.astype(float), atol=0.02)
    assert table.sham.abs().max() < 0.15
    assert any(note.startswith("memory restores half or more at steps 4 to 12;") for note in table.attrs["notes"])


def test_splitting_by_location_finds_the_row_that_was_written():
    table = patch(SCRIPTS, ["memory", "controller"], COPY, at={"length": 8}, episodes=4, step=8, by="location")
    found = table[table.restored > 0.05]
    assert found.location.tolist() == [model.controller.location(5) for model in SCRIPTS for _ in range(2)]
    assert_allclose(found.restored, 1, atol=0.03)
    assert table.location[table.hook == "controller"].isna().all()


def test_weightings_are_traced_by_displacing_their_own_head():
    table = patch(SCRIPTS, ["read_weights", "write_weights"], COPY, at={"length": 8}, episodes=8)
    assert set(table.corrupt) == {"head-position"}
    for hook, step in ("read_weights", 9), ("write_weights", 4):
        rows = table[table.hook == hook]
        assert_allclose(rows.restored[rows.step == step], 1, atol=1e-3)
        assert_allclose(rows.restored[rows.step < step], 0, atol=1e-3)


@pytest.mark.parametrize(
    ("hooks", "corrupt", "by", "from_step"),
    [
        (["input", "controller_cell", "read_gate", "memory", "output"], "item", None, None),
        (["write_weights", "read_shifted", "read_vector"], "write-position", None, None),
        (["read_weights", "memory"], "read-position", None, 5),
        (["read_key", "read_weights"], "item", "head", 0),
        (["memory", "read_weights"], "item", "location", None),
    ],
)
def test_a_sweep_matches_one_whole_run_for_each_cell(hooks, corrupt, by, from_step):
    model_set, clean = untrained(), COPY.sample(3, length=3)
    model = model_set.members[0].model
    steps = [2, 4] if by else None
    table = patch(
        model_set, hooks, corrupt=corrupt, at={"length": 3}, episodes=3, by=by, from_step=from_step, step=steps
    )
    corrupted = {
        "item": (COPY.corrupt(clean, "item", None), []),
        "read-position": (clean, [Roll("read_weights", 3, step=4)]),
        "write-position": (clean, [Roll("write_weights", -2, step=2)]),
    }[corrupt]
    with torch.no_grad():
        runs = [(*run, model(*run, keep=[*hooks, "logits"])) for run in (corrupted, (clean, []))]
        for row in table.itertuples():
            (episodes, moves, own), (_, _, donor) = runs if row.direction == "clean-into-corrupted" else runs[::-1]
            part = {by: getattr(row, by)} if by else {}
            edits = [Patch(row.hook, donor, from_step, step=row.step, **part)]
            edits += [Normalise(row.hook, step=row.step)] * (row.hook == "read_weights")
            logits = [trace["logits"][:, 4:] for trace in (own, donor, model(episodes, moves + edits))]
            weight = logits[1].sigmoid() - logits[0].sigmoid()
            expected = (weight * (logits[2] - logits[0])).sum() / (weight * (logits[1] - logits[0])).sum()
            assert row.restored == pytest.approx(expected.item(), abs=2e-3, rel=2e-3), row
            before, after = (answer_gap(one, logits[1]) for one in (logits[0], logits[2]))
            closed = (before - after).clamp(min=0).sum() / before.sum()
            assert row.answer_restored == pytest.approx(closed.item(), abs=2e-3), row
    assert table.restored.abs().max() > 0.1


@pytest.mark.parametrize(("dimension", "column"), [("move", "move"), ("direction", "by_direction")])
def test_a_users_memory_is_split_along_its_own_dimension(dimension, column, own_registry):
    exec(mine_source().replace('"move"', f'"{dimension}"'), {"__name__": "mine"})
    model, clean = resolve(COPY, {"model": "stack-gru", "units": 4}).build(0), COPY.sample(3, length=2)
    stack = ModelSet(COPY, "stack", [SeedModel(0, model, True)])
    table = patch(stack, ["action", "pushed"], at={"length": 2}, episodes=3, step=1, by=dimension.upper())
    rows = table[(table.hook == "action") & (table.direction == "clean-into-corrupted")]
    assert rows[column].tolist() == ["push", "pop", "keep"] and table[column][table.hook == "pushed"].isna().all()

    corrupted = COPY.corrupt(clean, "item", None)
    own, donor = (ntm_probe.run(model, episodes) for episodes in (corrupted, clean))
    weight = (donor.output - own.output).where(own.scored)
    for label, restored in zip(rows[column], rows.restored, strict=True):
        mixed = donor.action.where(donor[dimension] == label, own.action)
        patched = ntm_probe.run(model, corrupted, Patch("action", mixed / mixed.sum(dimension), step=1))
        expected = (weight * (patched.logits - own.logits)).sum() / (weight * (donor.logits - own.logits)).sum()
        assert restored == pytest.approx(float(expected), rel=0.02, abs=1e-4)
    assert [text.get_text() for text in ntm_probe.plot_patch(table).axes[0].get_yticklabels()] == [*rows[column]]


def test_batches_of_any_size_give_the_same_table(monkeypatch):
    options = {"at": {"length": 2}, "episodes": 3, "by": "head"}
    whole = patch(untrained(), "read_vector", **options)
    monkeypatch.setattr(patch_sweep, "BATCH_NUMBERS", 1000)
    pd.testing.assert_frame_equal(patch(untrained(), "read_vector", **options), whole, atol=1e-3)


def test_the_sham_shows_a_model_in_which_any_disturbance_looks_like_a_restoration():
    class Brittle(Rewind):
        """It gives no answer at all from a row that is not made of ±1."""

        def respond(self, now, reads):
            is_whole = (reads[:, 0, :8].abs() < 2).all(-1, keepdim=True)
            return super().respond(now, reads) * is_whole

    brittle = Brittle.build(ScriptSettings(locations=24), 0)
    table = patch([SCRIPTS[0], brittle], "memory", COPY, at={"length": 4}, step=4)
    assert table.sham[table.seed == 0].abs().max() < 0.1
    assert_allclose(table.sham[table.seed == 1], 0.5, atol=0.05)
    assert table.answer_sham[table.seed == 1].max() < 0.01


@pytest.mark.parametrize(("hook", "from_step"), [("read_vector", 0), ("read_vector", 6), ("memory", 0)])
def test_a_patch_that_only_destroys_the_answer_restores_none_of_it(hook, from_step):
    """It puts in a blank, or another item, where the changed item was to be read."""
    step = 7 if hook == "read_vector" else 5
    table = patch(SCRIPTS, hook, COPY, at={"length": 4}, step=step, from_step=from_step)
    assert table.columns[table.columns.get_loc("direction") + 1] == "answer_restored"
    assert table.answer_restored.max() < 0.04
    assert_allclose(table.restored, 0.5, atol=0.1)
    assert "restores half or more at no step" in table.attrs["notes"][1]


def test_the_sham_of_a_weighting_is_a_distribution_that_moves_no_further_than_the_patch():
    own, donor = torch.from_numpy(np.random.default_rng(0).dirichlet(np.ones(5), (2, 6, 2)))
    sham = patch_sweep.sham(untrained().model.hooks["read_weights"], own, donor, torch.ones(6, dtype=torch.bool))
    moved = (sham - own).norm(dim=-1)
    assert_allclose(sham.sum(-1), 1)
    assert sham.min() >= 0 and moved.min() > 0 and (moved <= (donor - own).norm(dim=-1) + 1e-12).all()


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("copy", {"length": 2}),
        ("repeat-copy", {"length": 2, "repeats": 2}),
        ("recall", {"items": 3}),
        ("ngrams", {"length": 12}),
        ("sort", {"items": 3}),
    ],
)
def test_every_corruption_of_every_task_is_wholly_carried_by_the_logits(name, at):
    task = ntm_probe.get_task(name)
    for corrupt in (*task.corruptions, "head-position"):
        table = patch(untrained(task), "logits", corrupt=corrupt, at=at, episodes=4)
        assert_allclose(table.groupby("direction")[["answer_restored", "restored"]].sum(), 1, atol=1e-3)


def test_a_corruption_that_changes_nothing_and_an_unsolved_seed_are_named():
    table = patch(untrained(solved=(True, False)), "memory", corrupt=lambda same: same, at={"length": 2}, episodes=2)
    assert table.restored.isna().all()
    assert re.search("does not change the output of seeds 0 to 1.*Not solved.*seed 1", " ".join(table.attrs["notes"]))
    assert b"*1" in to_bytes(ntm_probe.plot_patch(table), "svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hooks": "memroy"}, "did you mean 'memory'"),
        ({"corrupt": "query"}, "choose from: item, head-position"),
        ({"corrupt": lambda episodes: episodes[:2]}, "a twin for each of the 64"),
        ({"by": "row"}, "unknown dimension 'row'.*head.*location.*offset"),
        ({"hooks": "memory", "by": "head"}, "memory cannot be split by head.*read_key"),
        ({"from_step": 41}, "from_step 41 is out of range; choose from 0 to 40"),
        ({"step": [41]}, "step 41 is out of range"),
        ({"episodes": 1}, "at least 2"),
        ({"at": {"items": 3}}, "choose from: length"),
    ],
)
def test_bad_input_names_the_choices(options, message):
    with pytest.raises(ProbeError, match=message):
        patch(untrained(), **options)


def test_a_model_without_memory_has_no_head_to_displace():
    lstm = untrained(settings={"read_heads": 0, "write_heads": 0, "units": 4})
    assert set(patch(lstm, at={"length": 2}, episodes=2).hook) == {"controller", "controller_cell"}
    with pytest.raises(ProbeError, match=r"choose from: item, length$"):
        patch(lstm, corrupt="head-position")


def test_the_heat_map_draws_the_table():
    table = patch(untrained(solved=(True, True)), ["memory", "controller"], at={"length": [2, 3]}, episodes=2)
    figure = ntm_probe.plot_patch(table)
    rows = table.query("hook == 'controller' and length == 3 and direction == 'corrupted-into-clean'")
    assert_allclose(figure.axes[14].collections[0].get_array().ravel(), rows.answer_restored)
    assert_allclose(figure.axes[15].collections[0].get_array().ravel(), rows.answer_sham)
    by_logits = ntm_probe.plot_patch(table, measure="restored")
    assert_allclose(by_logits.axes[14].collections[0].get_array().ravel(), rows.restored)
    assert b"&lt;b&gt;a&amp;b $x$" in to_bytes(figure, "svg")
    with pytest.raises(ProbeError, match="no seed 5; choose from: 0, 1"):
        ntm_probe.plot_patch(table, seed=5)


def test_the_command_finds_the_item_in_the_memory_of_trained_seeds(command, trained_copy, tmp_path):
    options = ["--at", "length=8", "--episodes", "16", "--step", "2,6-8", "--set", "locations=64", "--format", "json"]
    code, out, _ = command("patch", str(trained_copy.path), "memory", *options, "-o", str(tmp_path / "patch.png"))
    table = pd.DataFrame(json.loads(out))
    assert not code and (tmp_path / "patch.png").exists()
    assert {"seed", "hook", "step", "direction", "restored", "sham"} <= set(table)
    assert table.restored[table.step == 2].abs().max() < 1e-3
    assert table.restored[table.step == 8].min() > 0.8

    code, _, error = command("patch", str(trained_copy.path), "memory", "--step", "soon")
    assert code == 2 and error.count("\n") == 1


def test_a_notebook_shows_the_sentences_under_the_rows():
    model = build_script("scripted-wait", ScriptSettings(locations=8), seed=0)
    assert (
        "memory restores half" in ntm_probe.patch(model, "memory", "copy", at={"length": 3}, episodes=2)._repr_html_()
    )
