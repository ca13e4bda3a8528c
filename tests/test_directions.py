"""`along=` and the LSTM's gates, against values worked out from an intact trace."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

import ntm_probe
from ntm_probe import Add, Mean, Patch, ProbeError, Resample, Scale, Set
from ntm_probe.engines.fused import runner
from tests.networks import TASK, jittered

MODEL = jittered({"locations": 7, "columns": 5, "units": 6, "read_heads": 2, "initial_memory": "random"})
EPISODES, OTHERS = (TASK.sample(4, seed, length=2, repeats=2) for seed in (0, 1))
RNG = np.random.default_rng(0)
DIRECTIONS = RNG.normal(size=(2, 6))


def run(*interventions, model=MODEL, episodes=EPISODES, engine="fused"):
    return ntm_probe.run(model, episodes, interventions, list(model.shapes), engine=engine)


@pytest.mark.parametrize("engine", ["torch", "fused"])
@pytest.mark.parametrize("hook", ["input", "controller_cell", "candidate", "read_vector", "memory"])
def test_only_the_part_of_the_change_in_the_span_is_made(hook, engine):
    shape, rng = MODEL.shapes[hook], np.random.default_rng(0)
    directions, value = (
        rng.normal(size=(2, *shape)) * np.array([100, 0.01]).reshape(2, *[1] * len(shape)),
        rng.normal(size=shape),
    )
    flat, intact = directions.reshape(2, -1), run()[hook].values[:, 1].reshape(4, -1)
    kinds = {Set: [value], Add: [value], Scale: [3], Patch: [run(episodes=OTHERS)], Mean: [], Resample: []}
    for kind, arguments in kinds.items():
        whole, limited = (
            run(kind(hook, *arguments, step=1, **along), engine=engine)[hook].values[:, 1].reshape(4, -1)
            for along in ({}, {"along": directions})
        )
        assert_allclose(limited - intact, (whole - intact) @ np.linalg.pinv(flat) @ flat, atol=2e-5)
        assert abs(limited - intact).max() > 1e-4


def test_the_kernel_runs_it_without_a_cut(monkeypatch):
    calls, advance = [], runner._Runner.advance
    run()
    monkeypatch.setattr(runner._Runner, "advance", lambda *given: calls.append(given[1]) or advance(*given))
    fused = run(Set("controller_cell", 0, along=DIRECTIONS))
    assert calls == [range(EPISODES.steps)]
    assert_allclose(fused.controller_cell.values @ DIRECTIONS.T, 0, atol=1e-5)
    assert_allclose(fused.logits, run(Set("controller_cell", 0, along=DIRECTIONS), engine="torch").logits, atol=1e-5)


def test_directions_in_any_form_mean_the_same():
    one = DIRECTIONS[0]
    labelled = xr.DataArray(one, {"unit": range(6)})
    expected = run(Set("controller", 0, along=one[None])).logits
    for along in one, list(one), torch.tensor(-2 * one), labelled[::-1], labelled.expand_dims("direction").T:
        assert_allclose(run(Set("controller", 0, along=along)).logits, expected, atol=1e-6)


def test_a_selector_leaves_the_other_numbers_alone():
    direction, intact = RNG.normal(size=(2, 5)), run().read_vector.values[:, 3]
    edited = run(Set("read_vector", 0, along=direction, head=1, step=3)).read_vector.values[:, 3]
    assert (edited[:, 0] == intact[:, 0]).all()
    assert_allclose(edited[:, 1] @ direction[1], 0, atol=1e-6)


def test_the_gradient_reaches_the_directions():
    def total(along):
        return model(EPISODES, [Set("controller_cell", 0, along=along, step=2)], ["logits"])["logits"].sum()

    model = jittered({"locations": 7, "columns": 5, "units": 6}).double()
    assert torch.autograd.gradcheck(total, torch.tensor(DIRECTIONS, requires_grad=True))


@pytest.mark.parametrize(
    ("intervention", "message"),
    [
        (Set("controller", 0, along=DIRECTIONS.T), r"shape \(6, 2\); give \[unit=6\] or \[direction, unit=6\]"),
        (Set("controller", 0, along=np.ones(5)), r"shape \(5,\)"),
        (Set("controller", 0, along=np.ones((0, 6))), r"shape \(0, 6\)"),
        (Set("controller", 0, along=DIRECTIONS[[0, 1, 0]]), "the 3 directions for controller have rank 2"),
        (Set("controller", 0, along=RNG.normal(size=(7, 6))), "the 7 directions for controller have rank 6"),
        (Set("controller", 0, along=np.zeros(6)), "direction 0 for controller has length 0"),
        (Set("controller", 0, along=np.eye(6)[0], unit=3), "length 0 among the selected"),
        (Set("controller", 0, along=np.full(6, np.nan)), "must be finite"),
        (Set("controller", 0, along="counter"), "must be numbers"),
        (Set("controller", 0, along=xr.DataArray(DIRECTIONS, dims=["seed", "unit"])), "give one model's"),
        (Set("controller", 0, along=DIRECTIONS, unit=[[0], [1], [2], [3]]), "share their other selectors"),
        (Set("forget_gate", 1, along=[1, 0.4, 0, 0, 0, 0], step=0), "must stay from 0 to 1"),
        (Set("write_weights", 1 / 7, along=np.eye(7)[0]), "no longer a distribution"),
    ],
)
def test_bad_directions_are_refused(intervention, message):
    with pytest.raises(ProbeError, match=message):
        run(intervention)


@pytest.mark.parametrize("engine", ["torch", "fused"])
def test_the_gates_obey_the_equations_in_each_layer(engine):
    model = jittered({"units": 4, "layers": 2, "locations": 7})
    trace = run(Set("output_gate_0", 0, step=3), Scale("forget_gate_1", 0.5, unit=2), model=model, engine=engine)
    for layer, units in enumerate([slice(0, 4), slice(4, 8)]):
        cell, hidden = (trace[name].values[..., units] for name in ("controller_cell", "controller"))
        input_gate, forget_gate, output_gate, candidate = (
            trace[f"{name}_{layer}"].values for name in ("input_gate", "forget_gate", "output_gate", "candidate")
        )
        assert_allclose(cell[:, 1:], forget_gate[:, 1:] * cell[:, :-1] + (input_gate * candidate)[:, 1:], atol=1e-6)
        assert_allclose(hidden, output_gate * np.tanh(cell), atol=1e-6)
    shut, intact = run(Set("output_gate_0", 0, step=3), model=model, engine=engine), run(model=model, engine=engine)
    assert abs(shut.candidate_1 - intact.candidate_1).sel(step=3).max() > 1e-3  # The layer above sees it at once.


def test_gates_are_traced_only_on_request():
    assert "forget_gate" in MODEL.shapes and "forget_gate" not in ntm_probe.run(MODEL, EPISODES)
    assert "forget_gate" not in jittered({"controller": "feedforward"}).shapes
