"""`address`, `read` and `write`, against worked values and a model's own trace."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ntm_probe
from ntm_probe import ProbeError, address, read, write
from tests.networks import build_network

MEMORY = [[1, 0], [0, 1], [-1, 0]]


def test_the_four_stages_match_a_worked_example():
    stages = address(MEMORY, [0, 0, 1], key=[3, 0], strength=np.log(2), gate=0.7, shift=[0, 0.5, 0.5], sharpness=2)
    assert_allclose(stages.content, np.array([4, 2, 1]) / 7, atol=1e-7)
    assert_allclose(stages.gated, [0.4, 0.2, 0.4], atol=1e-7)
    assert_allclose(stages.shifted, [0.4, 0.3, 0.3], atol=1e-7)
    assert_allclose(stages.weights, np.array([16, 9, 9]) / 34, atol=1e-7)
    bars = [[bar.get_height() for bar in axes.patches] for axes in ntm_probe.plot_address(stages).axes]
    assert_allclose(bars, stages.to_dataarray())


@pytest.mark.parametrize(("sharpness", "peak"), [(1, 0.142), (2, 0.959)])
def test_a_weighting_blurs_unless_it_is_sharpened(sharpness, peak):
    weights = None
    for _ in range(40):
        weights = address(np.ones((24, 1)), weights, shift=[0.1, 0.8, 0.1], sharpness=sharpness).weights
    assert weights.max() == pytest.approx(peak, abs=5e-4)


def test_one_number_as_a_shift_is_shared_by_the_nearest_offsets():
    assert_allclose(address(np.ones((5, 1)), shift=-1.25).weights, [0, 0, 0, 0.25, 0.75], atol=1e-9)


def test_they_reproduce_a_step_of_a_model_with_several_heads():
    task = ntm_probe.get_task("copy")
    settings = {"locations": 6, "columns": 4, "units": 5, "read_heads": 2, "write_heads": 3, "initial_memory": "random"}
    trace = ntm_probe.run(
        build_network(task, settings, 1000), task.sample(1, length=3), with_memory=True, engine="torch"
    )
    last, now = trace.sel(episode=0, step=2), trace.sel(episode=0, step=3)
    parameters = (now[f"read_{name}"] for name in ("key", "strength", "gate", "shift", "sharpness"))
    stages = address(last.memory, last.read_weights, *parameters)
    for stage in "content", "gated", "shifted", "weights":
        assert_allclose(stages[stage], now[f"read_{stage}"], atol=1e-5)
    assert_allclose(read(last.memory, stages.weights), now.read_vector, atol=1e-5)
    assert_allclose(write(last.memory, now.write_weights, now.write_erase, now.write_add), now.memory, atol=1e-5)
    assert len(ntm_probe.plot_address(stages).axes) == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: address([1, 2]), "memory must be rows"),
        (lambda: address([[1, 2], [3]]), "different lengths"),
        (lambda: address(MEMORY, key=[1, 2, 3]), r"key has shape \(3,\), but it must be \[column=2\]"),
        (lambda: address(MEMORY, key=[1, np.nan]), "key must be finite"),
        (lambda: address(MEMORY, gate=2), "gate must be from 0 to 1"),
        (lambda: address(MEMORY, sharpness=0.5), "sharpness must be 1 or more"),
        (lambda: address(MEMORY, shift=[0.5, 0.5]), "odd number"),
        (lambda: address(MEMORY, shift=1e9), "more than the 3 locations"),
        (lambda: address(MEMORY, gate=[0, 1], strength=[1, 2, 3]), "gate has shape"),
        (lambda: read(MEMORY, [1, 1, 0]), "weights must be a distribution, but its sum is 2"),
        (lambda: write(MEMORY, [1, 0, 0], erase=2, add=0), "erase must be from 0 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ProbeError, match=message):
        call()
