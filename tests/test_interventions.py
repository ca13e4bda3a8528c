"""Interventions, against values worked out from an intact trace, and against scripts whose algorithm is known."""

import dataclasses

import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ntm_probe
from ntm_probe import (
    Add,
    Apply,
    Mean,
    Noise,
    Normalise,
    Patch,
    Pin,
    ProbeError,
    Resample,
    Roll,
    Scale,
    Set,
    SetRows,
    SwapRows,
    WipeRows,
    Without,
)
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from tests.networks import build_network

COPY = ntm_probe.get_task("copy")
SMALL = {"locations": 7, "columns": 5, "units": 6, "read_heads": 2, "initial_memory": "random", "weight_gain": 2}
MODEL = build_network(COPY, SMALL, seed=1000)
LENGTHS = np.array([4, 2, 4, 3])
RAGGED = COPY.build({"length": LENGTHS}, COPY.draw(np.random.default_rng(0), LENGTHS))
VALUES = np.random.default_rng(1).normal(size=(4, 9, 7, 5)).astype(np.float32)  # The shape of a trace of the memory.


def run(*interventions, model=MODEL, episodes=RAGGED, engine="torch"):
    return ntm_probe.run(model, episodes, interventions, list(model.shapes), engine=engine)


INTACT = run()


def script(name, seed=0):
    return build_script(f"scripted-{name}", ScriptSettings(), seed)


def fired(**selectors):
    return [np.flatnonzero(row).tolist() for row in run(Set("logits", 77, **selectors)).logits[..., 0].values == 77]


@pytest.mark.parametrize("hook", MODEL.shapes)
def test_an_identity_changes_nothing(hook):
    for identity in Scale(hook, 1), Add(hook, 0), Apply(hook, lambda value, step: value), Patch(hook, INTACT):
        xr.testing.assert_identical(run(identity), INTACT)


@pytest.mark.parametrize("step", [0, 2, 5])
def test_patching_the_whole_state_reproduces_the_source_from_there_on(step):
    episodes = COPY.sample(3, length=6)
    vectors = episodes.truth["vectors"].copy()
    vectors[:, : step + 1] ^= 1
    source, intact = run(episodes=episodes.changed(vectors=vectors)), run(episodes=episodes)
    patched, hooks = run(Patch("state", source, step=step), episodes=episodes), list(MODEL.shapes)
    before, after = {"step": slice(step)}, {"step": slice(step + 1, None)}
    xr.testing.assert_equal(patched[hooks].isel(after), source[hooks].isel(after))
    xr.testing.assert_equal(patched[hooks].isel(before), intact[hooks].isel(before))
    assert abs(intact.logits - source.logits).isel(after).max() > 0.01


def test_nothing_is_left_behind_even_after_an_exception():
    def vandal(value, step):
        value.zero_()
        if step == 3:
            raise KeyError("mine")
        return value

    for hook in "memory", "input", "controller":
        with pytest.raises(KeyError, match="mine"):
            run(Apply(hook, vandal))
    xr.testing.assert_identical(run(), INTACT)
    with pytest.raises(dataclasses.FrozenInstanceError):
        Set("memory", 0).step = 1


@pytest.mark.parametrize(
    ("selectors", "steps"),
    [
        ({"step": 6}, [[6], [], [6], [6]]),
        ({"step": -1}, [[8], [4], [8], [6]]),
        ({"phase": "Output", "step": 2}, [[7], [], [7], [6]]),
        ({"phase": "input", "step": [0, -3]}, [[0, 1], [0], [0, 1], [0]]),
        ({"phase": "output", "step": slice(-2, None)}, [[7, 8], [3, 4], [7, 8], [5, 6]]),
        ({"phase": ["delimiter", "output"], "step": range(2)}, [[4, 5], [2, 3], [4, 5], [3, 4]]),
        ({"phase": "delimiter", "episode": [1, -1]}, [[], [2], [], [3]]),
        ({"step": 0, "episode": INTACT.length == 4}, [[0], [], [0], []]),
        ({"step": [[0], [1], [2], [3]]}, [[0], [1], [2], [3]]),
        ({"step": INTACT.length}, [[4], [2], [4], [3]]),
        ({"where": (INTACT.step > 5) & INTACT.scored, "episode": slice(1, None)}, [[], [], [6, 7, 8], [6]]),
    ],
)
def test_selectors_pick_the_steps_that_they_name(selectors, steps):
    assert fired(**selectors) == steps


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 4),
    *(st.lists(st.integers(0, size - 1), min_size=1, unique=True) for size in (4, 7, 5)),
    st.sampled_from([(Set, lambda old, new: new), (Add, np.add), (Scale, np.multiply)]),
)
def test_a_value_for_the_selected_entries_lands_on_them_alone(step, episode, location, column, kind):
    value, expected = VALUES[: len(episode), 0, : len(location), : len(column)], INTACT.memory.values[:, step].copy()
    chosen = np.ix_(episode, location, column)
    expected[chosen] = kind[1](expected[chosen], value)
    trace = run(kind[0]("memory", value, step=step, episode=episode, location=location, column=column))
    assert_allclose(trace.memory[:, step], expected, atol=1e-6)
    assert_array_equal(trace.memory[:, :step], INTACT.memory[:, :step])


def test_values_come_in_any_container_and_xarray_is_matched_by_name():
    value = VALUES[:, 0]
    labelled = xr.DataArray(value, dims=["episode", "location", "column"]).transpose("column", "episode", "location")
    for form in value, value.tolist(), torch.tensor(value), labelled, value[:, None], VALUES[:, ::-1][:, [-1] * 9]:
        assert_array_equal(run(Set("memory", form, step=1)).memory[:, 1], value)
    by_step = run(Set("read_strength", INTACT.step, head=1)).read_strength
    assert_array_equal(by_step[0, :, 1], range(9))
    assert by_step[0, 0, 0] == INTACT.read_strength[0, 0, 0]


def test_padding_in_a_value_may_be_nan():
    xr.testing.assert_identical(run(Set("controller", INTACT.controller.where(INTACT.valid))), INTACT)


def test_interventions_compose_in_order():
    first = INTACT.controller[:, 0]
    assert_allclose(run(Add("controller", 1), Scale("controller", 2)).controller[:, 0], 2 * first + 2, atol=1e-6)
    assert_allclose(run(Scale("controller", 2), Add("controller", 1)).controller[:, 0], 2 * first + 1, atol=1e-6)
    barred = INTACT.read_weights.values[:, 0] * (np.arange(7) != 0)
    trace = run(Set("read_weights", 0, location=0), Normalise("read_weights"))
    assert_allclose(trace.read_weights[:, 0], barred / barred.sum(-1, keepdims=True), atol=1e-6)


def test_the_mean_lines_episodes_up_by_phase_and_skips_padding():
    logits = INTACT.logits.values
    trace = run(Mean("logits"))
    assert_allclose(trace.logits[1, 3], logits[range(4), LENGTHS + 1].mean(0), atol=1e-6)
    assert_allclose(trace.logits[0, 8], logits[[0, 2], 8].mean(0), atol=1e-6)
    assert_allclose(run(Mean("logits", "step", phase="output")).logits[1, 4], logits[1, 3:5].mean(0), atol=1e-6)
    assert_allclose(run(Mean("logits", "both")).logits[3, 0], logits[RAGGED.valid].mean(0), atol=1e-6)


def test_resampling_takes_one_other_episode_of_the_nearest_size():
    logits, trace = INTACT.logits.values, run(Resample("logits"))
    assert_array_equal(trace.logits[[0, 2]], logits[[2, 0]])
    assert_array_equal(trace.logits[1, :5], logits[3, [0, 1, 3, 4, 5]])
    episodes = COPY.sample(12, length=3)
    last = run(episodes=episodes).logits.values[:, -1]
    donors = [
        (run(Resample("logits", seed), episodes=episodes).logits.values[:, -1, None] == last).all(-1).argmax(1)
        for seed in (0, 1)
    ]
    assert all(sorted(donor) == list(range(12)) and (donor != range(12)).all() for donor in donors)
    assert (donors[0] != donors[1]).any()


def test_a_patch_comes_from_any_step_of_any_form_of_source():
    tensors = MODEL(RAGGED, keep=["memory"])
    for patch in (
        *(Patch("memory", source, from_step=1, step=4) for source in (INTACT, INTACT.memory, tensors)),
        Patch("memory", INTACT.memory.sel(step=1), step=4),
    ):
        assert_array_equal(run(patch).memory[:, 4], INTACT.memory[:, 1])
    own = run(Patch("memory", INTACT, from_step=LENGTHS, step=0)).memory[:, 0]
    assert_array_equal(own, INTACT.memory.values[range(4), LENGTHS])


def test_noise_has_the_stated_size_and_depends_on_its_seed():
    episodes = COPY.sample(200, length=2)
    intact, first, again, other = (
        run(Noise("logits", size, seed), episodes=episodes).logits for size, seed in [(0, 0), (2, 0), (2, 0), (2, 1)]
    )
    noise = (first - intact).values
    assert abs(noise.std() - 2) < 0.06 and abs(noise.mean()) < 0.06
    assert abs(np.corrcoef(noise[:, 0].ravel(), noise[:, 1].ravel())[0, 1]) < 0.08
    assert first.equals(again) and not first.equals(other)
    trace = run(Noise(["read_gate", "write_weights", "memory"], 3), episodes=episodes)
    assert trace.read_gate.min() == 0 and trace.read_gate.max() == 1
    assert_allclose(trace.write_weights.sum("location"), 1, atol=1e-5)


def test_heads_are_rolled_and_pinned_in_each_episode():
    weights, by = INTACT.read_weights.values[:, 2], [1, -1, 0, 9]
    rolled = run(Roll("read_weights", by, step=2, head=1)).read_weights.values[:, 2]
    assert_array_equal(rolled[:, 0], weights[:, 0])
    assert_array_equal(rolled[:, 1], [np.roll(row, k) for row, k in zip(weights[:, 1], by, strict=True)])
    assert_array_equal(run(Roll("memory", 2, step=0)).memory[:, 0], np.roll(INTACT.memory[:, 0], 2, 1))
    path = np.arange(36).reshape(4, 9) % 7
    assert_array_equal(
        run(Pin("write_weights", path)).write_weights[:, :, 0], np.eye(7)[path] * RAGGED.valid[..., None]
    )


def test_rows_are_set_wiped_and_swapped_in_each_episode():
    rows, every = np.array([[0, 1], [3, 2], [6, 0], [4, 5]]), np.arange(4)[:, None]
    memory = INTACT.memory.values[:, 2]
    for intervention, value in [
        (SetRows(rows, VALUES[:, 0, :2], step=2), VALUES[:, 0, :2]),
        (SetRows(rows, VALUES[0, 0, :2], step=2), VALUES[0, 0, :2]),
        (WipeRows(rows, step=2), INTACT.initial_memory.values[rows]),
        (SwapRows(rows[:, :1], rows[:, 1:], step=2), memory[every, rows[:, ::-1]]),
    ]:
        expected = memory.copy()
        expected[every, rows] = value
        assert_array_equal(run(intervention).memory[:, 2], expected)


@pytest.mark.parametrize("mechanism", MODEL.mechanisms)
def test_without_matches_a_model_that_was_built_without(mechanism):
    trace = run(Without(mechanism))
    xr.testing.assert_identical(trace, run(model=build_network(COPY, SMALL, 1000, [mechanism])))
    assert not trace.logits.equals(INTACT.logits)


def test_gradients_reach_the_weights_and_the_given_values():
    model = build_network(COPY, SMALL, 1000).double()

    def logits(row, factor, source):
        interventions = [
            SetRows([1, 2], row, step=1),
            Scale("read_key", factor, head=0),
            Patch("controller", source, phase="delimiter", from_step=0),
            Roll("read_weights", 1, step=2),
        ]
        return model(RAGGED, interventions)["logits"].sum((0, 1))

    rng = np.random.default_rng(0)
    given_values = [torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in [(2, 5), (), (1, 1, 6)]]
    assert torch.autograd.gradcheck(logits, given_values)
    logits(*given_values).sum().backward()
    assert all(value.grad.any() for value in [*given_values, model.controller.heads.weight])


@pytest.mark.parametrize(
    ("intervention", "shape"),
    [
        (WipeRows(), (1, 1, 7, 5)),
        (Scale("memory", 0.5), (1, 1, 1, 1)),
        (Pin("read_weights", 3), (1, 1, 1, 7)),
        (Patch("memory", INTACT, phase="delimiter"), (4, 1, 7, 5)),
        (Set("memory", VALUES, step=2), (4, 1, 7, 5)),
        (Mean("memory", step=0), (1, 1, 7, 5)),
    ],
)
def test_edits_are_affine_and_no_larger_than_they_must_be(intervention, shape):
    (edit,) = intervention.edits(MODEL, RAGGED, lambda hook: torch.tensor(INTACT[hook].values))
    assert edit.offset.shape == shape and edit.scale.numel() == 1


@pytest.mark.parametrize(
    "interventions",
    [
        *([Without(mechanism, phase="output")] for mechanism in MODEL.mechanisms),
        *([Noise(hook, 0.2, step=[1, -2])] for hook in MODEL.shapes),
        *([Resample(hook)] for hook in MODEL.shapes if hook != "recurrence"),
        [Mean("state", phase="output")],
        [Patch("state", INTACT, step=3, from_step=1)],
        [Pin("read_gated", [1, 2, 3, 4], head=1), Roll("write_weights", 2, phase="input")],
        [Scale("read_weights", 0.5), Add("read_weights", 0.5, location=3)],
        [Set("write_content", 0, location=0), Normalise("write_content")],
        [SetRows([[0], [1], [2], [3]], 1, step=1), SwapRows(1, 5, step=1), WipeRows(0, phase="output", column=2)],
        [Apply("controller", lambda value, step: value * step, unit=[0, 1]), Add("controller", 0.1)],
    ],
    ids=lambda value: repr(value).split(" at 0x")[0],
)
def test_engines_agree(interventions):
    fused, eager = (run(*interventions, engine=engine)[list(MODEL.shapes)] for engine in ("fused", "torch"))
    xr.testing.assert_allclose(fused, eager, rtol=1e-4, atol=1e-4)
    assert not eager.equals(INTACT[list(MODEL.shapes)])


@pytest.mark.parametrize("engine", ["torch", "fused"])
@pytest.mark.parametrize(
    ("intervention", "message"),
    [
        (Set("read_wieghts", 0), "did you mean 'read_weights'.*choose from: input"),
        (Set(3, 0), "name of a hook point"),
        (Set("memory", 0, step=9), "step 9 is out of range; choose from 0 to 8"),
        (Set("memory", 0, step=-5, phase="output"), "step -5 of phase 'output'.*0 to 3"),
        (Set("memory", 0, step=1.5), "step must be whole numbers"),
        (Set("memory", 0, step=[]), "empty"),
        (Set("memory", 0, step=slice(20, 30)), "empty"),
        (Set("memory", 0, where=~RAGGED.valid), "empty"),
        (Set("memory", 0, where=[True, False]), r"mask \[episode=4, step=9\]"),
        (Set("memory", 0, phase="query"), "choose from: input, delimiter, output"),
        (Set("memory", 0, episode=4), "episode 4 .* 0 to 3"),
        (Set("memory", 0, head=0), "memory has no head.*location, column"),
        (Set("read_key", 0, head=2), "read_head 2 .* 0 to 1"),
        (Set("read_key", [1, 2]), r"shape \(2,\).*read_head=2, column=5"),
        (Set("read_key", INTACT.write_key), "dimension 'write_head'"),
        (Set("read_key", INTACT), "Dataset"),
        (Set("read_key", None), "must be numbers"),
        (Set("read_key", [[1], [1, 2]]), "different lengths"),
        (Add("read_key", np.inf), "finite"),
        (Set("read_key", torch.tensor(np.nan)), "finite"),
        (Scale("read_weights", 2), "read_weights is no longer a distribution at step 0"),
        (Set("write_shift", [-1, 1, 1], step=2), "write_shift is no longer a distribution at step 2"),
        (Add("read_gate", 1), "read_gate must stay from 0 to 1"),
        (Noise("memory", -1), "0 or more"),
        (Noise("memory", 1, seed=0.5), "seed must be a whole number"),
        (Normalise("memory"), "not a distribution"),
        (Apply("memory", 3), "takes a function"),
        (Apply("memory", lambda value, step: value[0]), r"must return a tensor \(4, 7, 5\)"),
        (Apply("memory", lambda value, step: value / 0), "NaN or infinity at step 0"),
        (Mean("memory", "seed"), "episode, step, both"),
        (Patch("memory", INTACT[["output"]]), "the source has no memory"),
        (Patch("memory", INTACT.memory.values[:2]), "must be .episode=4, step, location=7"),
        (Patch("memory", INTACT, from_step=6), "episode 1 of the source has no step 6; choose from 0 to 4"),
        (Roll("controller", 1), "choose from: read_content"),
        (Roll("read_weights", 0.5), "whole numbers"),
        (Roll("read_weights", [1, 2]), r"shape \(2,\)"),
        (Pin("read_weights", 7), "location 7 .* 0 to 6"),
        (WipeRows([7]), "location 7 .* 0 to 6"),
        (SwapRows([0, 1], [2]), "in pairs"),
        (SwapRows([0, 0], [1, 2]), "two others"),
        (Without("sharpening"), "did you mean 'sharpen'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_with_the_choices(intervention, message, engine):
    with pytest.raises(ProbeError, match=message) as error:
        run(intervention, engine=engine)
    assert "\n" not in str(error.value)


def test_a_model_without_memory_says_what_it_has():
    lstm = build_network(COPY, {"read_heads": 0, "write_heads": 0, "units": 4}, 1000)
    with pytest.raises(ProbeError, match="no 'shift' to remove; choose from: recurrence"):
        run(Without("shift"), model=lstm)
    with pytest.raises(ProbeError, match=r"unknown hook point 'memory'.*controller"):
        run(WipeRows(), model=lstm)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("name", "mechanism", "breaks"),
    [("rewind", "shift", True), ("rewind", "sharpen", True), ("rewind", "content", True), ("wait", "content", False)],
)
def test_scripts_need_the_mechanisms_that_they_use(name, mechanism, breaks, seed):
    episodes = COPY.sample(4, length=40)
    intact, ablated = (
        COPY.measure(episodes, ntm_probe.run(script(name, seed), episodes, removal, "logits").logits.values)
        for removal in ([], [Without(mechanism)])
    )
    assert intact["wrong_bits"].max() == 0
    assert ablated["wrong_bits"].min() > 40 if breaks else ablated["wrong_bits"].max() == 0


@pytest.mark.parametrize(("name", "seed", "k"), [("rewind", 0, 3), ("rewind", 1, -2), ("wait", 1, 1), ("wait", 2, -5)])
def test_rolling_the_read_head_by_k_moves_the_output_by_k_items(name, seed, k):
    model, episodes = script(name, seed), COPY.sample(4, length=12)
    roll = Roll("read_weights", k * model.controller.direction, phase="output", step=0)
    answer = ntm_probe.run(model, episodes, [roll], "output").output.values[:, 13:] > 0.5
    place = np.arange(max(-k, 0), 12 - max(k, 0))
    assert_array_equal(answer[:, place], episodes.truth["vectors"][:, place + k])
