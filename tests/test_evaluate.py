"""`evaluate`, and the members and episodes that every analysis shares."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ntm_probe
from ntm_probe import ProbeError, get_task
from ntm_probe.analysis import scores
from ntm_probe.analysis.evaluate import median_first_error
from ntm_probe.analysis.model_sets import gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.sizes import size_combinations
from ntm_probe.figures.style import to_bytes
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from tests.networks import build_network

COPY = get_task("copy")


def waiter(seed=0, **changes):
    return build_script("scripted-wait", ScriptSettings(**{"locations": 16} | changes), seed)


def network(seed=0, **changes):
    return build_network(COPY, dict(**{"units": 8, "locations": 8} | changes), seed)


def test_measures_match_a_calculation_from_the_trace():
    model, episodes = network(), COPY.sample(8, length=6)
    row = ntm_probe.evaluate(model, COPY, at={"length": 6}, episodes=8).iloc[0]
    output = model(episodes, keep=["output"])["output"].detach().double().numpy()[episodes.scored]
    chance = np.where(episodes.target[episodes.scored] == 1, output, 1 - output)
    assert row["cost"] == pytest.approx(-np.log2(chance).sum() / 8, rel=1e-4)
    assert row["wrong_bits"] == (chance <= 0.5).sum() / 8
    assert row["wrong_share"] == pytest.approx((chance <= 0.5).mean())
    assert not row["solved"]


def test_a_larger_memory_lifts_the_limit_on_length_and_leaves_the_model_alone():
    model, options = waiter(), {"at": {"length": [10, 24]}, "episodes": 4}
    small = ntm_probe.evaluate(model, "copy", **options)
    large = ntm_probe.evaluate(model, "copy", set={"locations": "32"}, **options)
    assert small["exact"].tolist() == [1, 0] and large["exact"].tolist() == [1, 1]
    assert small["first_error"][1] == 0, "the first items are the ones that are overwritten"
    assert large["first_error"].isna().all()
    assert "fills 24 locations" in small.attrs["notes"][0]
    assert len(model.initial_memory) == 16


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 200) | st.none(), min_size=1, max_size=30))
def test_first_error_is_blank_exactly_when_most_episodes_have_none(errors):
    median = median_first_error(np.array(errors, float))
    assert np.isnan(median) == (errors.count(None) > len(errors) / 2)
    if not np.isnan(median):
        found = [error for error in errors if error is not None]
        assert sum(error < median for error in found) < len(errors) / 2 <= sum(error <= median for error in found)


def test_batches_are_bounded_and_never_repeat():
    sizes = [batch.input.shape[0] * batch.steps for batch in scores.batches(COPY, 100, {"length": 3000})]
    assert max(sizes) <= scores.BATCH_STEPS and sum(sizes) == 100 * 6001
    vectors = np.concatenate([batch.truth["vectors"] for batch in scores.batches(COPY, 600, {"length": 8})])
    assert len(np.unique(vectors, axis=0)) == 600


def test_a_large_memory_splits_a_batch_but_keeps_its_episodes(monkeypatch):
    whole = scores.score_episodes(network(), COPY, 7, {})
    monkeypatch.setattr("ntm_probe.analysis.limits.BATCH_STATE", 500)
    np.testing.assert_allclose(scores.score_episodes(network(), COPY, 7, {})["cost"], whole["cost"], rtol=1e-5)


def test_sizes_that_are_left_out_stay_at_the_top_of_training():
    sort = get_task("sort")
    assert size_combinations(sort, {"Items": [10, 30, 10]}) == [{"items": 10, "top": 10}, {"items": 30, "top": 16}]
    assert size_combinations(sort) == [{"items": 20, "top": 16}]


def test_results_keep_their_order_and_a_failure_restores_the_threads():
    threads = torch.get_num_threads()
    assert parallel_map(lambda number: -number, range(50)) == [-number for number in range(50)]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda number: 1 / number, range(5))
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": None}, "need their task"),
        ({"at": {"lenght": 3}}, "did you mean 'length'"),
        ({"at": {"length": [0]}}, "whole number from 1"),
        ({"at": {"length": []}}, "a list of them"),
        ({"at": {"length": 2.5}}, "whole number"),
        ({"episodes": 0}, "number of episodes"),
        ({"set": {"units": 3}}, "choose from: locations"),
        ({"set": {"locations": "many"}}, "whole number"),
        ({"checkpoint": "all"}, "no checkpoints"),
        ({"solved_below": float("nan")}, "above 0"),
        ({"task": "recall"}, "inputs"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(ProbeError, match=message):
        ntm_probe.evaluate(waiter(), **{"task": "copy"} | options)


def test_a_learned_memory_cannot_be_resized():
    with pytest.raises(ProbeError, match="learned initial memory"):
        ntm_probe.evaluate(network(initial_memory="learned"), "copy", set={"locations": 64})


def test_the_figure_draws_every_seed_and_keeps_names_as_text():
    name = "_<b>a&b $x$"
    table = ntm_probe.evaluate(
        {name: [waiter(0), waiter(1)], "small": [waiter(locations=8)]}, "copy", at={"length": [4, 12]}, episodes=2
    )
    figure = ntm_probe.plot_evaluation(table, "wrong_bits")
    drawn = [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert len(drawn) == 3 + 2
    assert table.query("recording == 'small'")["wrong_bits"].tolist() in drawn
    assert b"_&lt;b&gt;a&amp;b $x$" in to_bytes(figure, "svg")


def test_models_in_memory_are_judged_as_their_recording_is(trained_copy):
    summary = ntm_probe.summary(trained_copy).set_index("seed")
    bar = float(summary["cost"].nsmallest(2).mean())
    models = {seed: trained_copy.model(seed) for seed in trained_copy.seeds}
    for model_set in (gather(models, "copy", solved_below=bar), gather(trained_copy.path, solved_below=bar)):
        assert [member.seed for member in model_set.evidence] == [summary["cost"].idxmin()]


def test_snapshots_run_from_chance_to_solved(trained_copy):
    table = ntm_probe.evaluate(trained_copy, at={"length": 10}, episodes=8, checkpoint="all")
    for seed, rows in table.groupby("seed"):
        assert rows["sequences"].tolist() == trained_copy.checkpoints(seed)
        assert rows["wrong_share"].iloc[0] > 0.4 and not rows["solved"].iloc[0]
        assert rows["wrong_share"].min() < 0.01
    assert ntm_probe.plot_evaluation(table).axes[0].get_xlabel() == "training (sequences)"


def test_the_learning_curves_show_every_seed(trained_copy):
    drawn = [list(line.get_ydata()) for line in ntm_probe.plot_curves(trained_copy).axes[0].lines]
    for seed in trained_copy.seeds:
        assert trained_copy.curves.query(f"seed == {seed}")["validation"].tolist() in drawn


def test_the_command_prints_the_function_s_rows(trained_copy, command, tmp_path):
    options = "--at", "length=5,30", "--episodes", "4", "--set", "locations=64"
    code, out, _ = command("evaluate", trained_copy.path, *options, "--format", "json", "-o", tmp_path / "a.png")
    expected = ntm_probe.evaluate(trained_copy, at={"length": [5, 30]}, episodes=4, set={"locations": 64})
    assert not code and (tmp_path / "a.png").exists()
    assert [row["cost"] for row in json.loads(out)] == pytest.approx(expected["cost"].tolist())
    _, out, _ = command("evaluate", trained_copy.path, *options, "--format", "csv")
    assert list(pd.read_csv(io.StringIO(out))) == list(expected)


@pytest.mark.parametrize("checkpoint", ["7", "last"])
def test_the_command_names_a_checkpoint_that_does_not_exist(trained_copy, command, checkpoint):
    code, out, error = command("evaluate", trained_copy.path, "--checkpoint", checkpoint)
    assert code and not out and checkpoint in error and error.count("\n") == 1


def test_one_checkpoint_gives_each_seed_s_latest_snapshot(trained_copy):
    wanted = trained_copy.checkpoints(trained_copy.seeds[0])[2]
    model_set = gather(trained_copy, checkpoint=f"{wanted:,}")
    assert model_set.stages == {wanted: model_set.members} and len(model_set.members) == len(trained_copy.seeds)
    for member in model_set.members:
        assert member.sequences <= wanted
        assert not any(member.sequences < other <= wanted for other in trained_copy.checkpoints(member.seed))
