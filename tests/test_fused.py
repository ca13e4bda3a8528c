"""The fused kernel against the PyTorch definition in float64."""

import copy
import dataclasses
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import parameters_to_vector

from ntm_probe.engines.fused.layout import Layout
from ntm_probe.engines.fused.learner import learn
from ntm_probe.engines.fused.offsets import FusedOffsetGradient
from ntm_probe.engines.fused.runner import unroll, unroll_logits
from ntm_probe.engines.fused.simd.vectors import WIDE
from ntm_probe.engines.fused.windows import narrowest
from ntm_probe.engines.learner import named_views
from ntm_probe.engines.offsets import offset_gradient
from ntm_probe.models.edits import Edit
from ntm_probe.models.rollout import roll_out
from tests.networks import ANY_ARCHITECTURE, ARCHITECTURES, TASK, jittered


class Given:
    """Edits, as an intervention."""

    def __init__(self, edits):
        self.given = edits

    def edits(self, *_):
        return self.given


def ragged(count, seed=0):
    return TASK.sample(count, seed, length=(1, 3), repeats=(1, 3))


def kernel_gradient(model, episodes, edits=()):
    parameters = parameters_to_vector(model.parameters()).detach().numpy()
    gradient = np.full_like(parameters, np.nan)
    (cost,) = learn(model, parameters, gradient, episodes, len(episodes), edits)
    return cost, named_views(model, gradient)


def check_against_float64(model, episodes, edits=()):
    exact, keep = copy.deepcopy(model).double(), list(model.shapes)
    expected = roll_out(exact, episodes, [Given(edits)], keep)
    with torch.no_grad():
        actual = roll_out(model, episodes, [Given(edits)], keep, engine=unroll)
        validated = roll_out(model, episodes, [Given(edits)], ["logits"], engine=unroll_logits).traces["logits"]
    np.testing.assert_allclose(validated, expected.traces["logits"].detach(), atol=1e-4, rtol=1e-4)
    for got, want in zip(actual, expected, strict=True):
        assert got.keys() == want.keys()
        for name in want:
            np.testing.assert_allclose(got[name], want[name].detach(), atol=1e-4, rtol=1e-4, err_msg=name)

    logits, target = expected.traces["logits"][episodes.scored], torch.tensor(episodes.target[episodes.scored]).double()
    bits = binary_cross_entropy_with_logits(logits, target, reduction="sum") / math.log(2) / len(episodes)
    bits.backward()
    cost, gradient = kernel_gradient(model, episodes, edits)
    assert cost == pytest.approx(bits.item(), rel=1e-5)
    for name, parameter in exact.named_parameters():
        want = np.zeros(parameter.shape) if parameter.grad is None else parameter.grad.numpy()
        assert np.linalg.norm(gradient[name] - want) <= 2e-4 * np.linalg.norm(want) + 1e-6, name


@pytest.mark.parametrize("count", [1, 11])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_traces_state_and_gradients(name, count):
    check_against_float64(jittered(ARCHITECTURES[name]), ragged(count))


def test_weights_too_large_for_the_cache():
    """They are multiplied in panels, for more episodes at once."""
    check_against_float64(jittered({"read_heads": 0, "write_heads": 0, "units": 270}), ragged(37))


@given(ANY_ARCHITECTURE, st.integers(1, 10))
@settings(derandomize=True, deadline=None, max_examples=25)
def test_any_architecture(changes, count):
    check_against_float64(jittered(changes), ragged(count))


@pytest.mark.parametrize("mechanism", jittered({}).mechanisms)
def test_training_without_a_mechanism(mechanism):
    check_against_float64(jittered(ARCHITECTURES["awkward"], [mechanism]), ragged(3))


STACKED = jittered(ARCHITECTURES["awkward"] | {"layers": 2})
INNER_HOOKS = [name for name in STACKED.shapes if name not in ("input", "output")]


@pytest.mark.parametrize("hook", [name for name in INNER_HOOKS if not STACKED.hooks[name].is_normalised])
def test_an_edit_along_directions_at_every_hook_point(hook):
    episodes, generator, shape = ragged(4), torch.Generator().manual_seed(0), STACKED.shapes[hook]
    scale, offset = 0.5 + torch.rand(2, 4, episodes.steps, *shape, generator=generator) / 2
    size = math.prod(shape)
    basis = torch.linalg.qr(torch.randn(size, min(size, 2), generator=generator)).Q.T.reshape(-1, *shape)
    when = (torch.rand(4, episodes.steps, generator=generator) < 0.5) & torch.from_numpy(episodes.valid)
    check_against_float64(STACKED, episodes, [Edit(hook, when, scale, offset / 4, basis=basis)])


@pytest.mark.parametrize("hook", INNER_HOOKS)
def test_two_edits_at_every_hook_point(hook):
    model, episodes = STACKED, ragged(4)
    generator, shape = torch.Generator().manual_seed(0), model.shapes[hook]
    edits = []
    for leading in (4, episodes.steps), (1, 1):
        scale, offset = 0.5 + torch.rand(2, *leading, *shape, generator=generator) / 2
        if model.hooks[hook].is_normalised:
            scale = scale[..., :1]
            offset = (1 - scale) * offset.softmax(-1)
        when = torch.rand(4, episodes.steps, generator=generator) < 0.5
        edits.append(Edit(hook, when & torch.from_numpy(episodes.valid), scale, offset))
    check_against_float64(model, episodes, edits)


@pytest.mark.parametrize(
    ("hook", "without"),
    [
        ("controller_cell", []),
        ("controller", ["recurrence"]),
        ("candidate_1", []),
        ("memory", ["shift"]),
        ("logits", []),
    ],
)
def test_the_gradient_by_an_offset(hook, without):
    model, episodes, generator = jittered(ARCHITECTURES["deep"], without), ragged(11), torch.Generator().manual_seed(0)
    unsure = torch.rand(episodes.target.shape, generator=generator).numpy()
    episodes = dataclasses.replace(episodes, target=unsure, scored=episodes.valid)
    with torch.no_grad():
        state = roll_out(model, ragged(11, seed=1), steps=range(3)).state
    offset, fused = torch.randn(11, *model.shapes[hook], generator=generator), FusedOffsetGradient(model, hook, 20)
    exact = {name: value.double() for name, value in state.items()}
    expected = offset_gradient(copy.deepcopy(model).double(), hook, episodes, exact, offset.double())
    for _ in range(2):  # The second call finds the tape used.
        assert (fused(episodes, state, offset) - expected).norm() < 2e-4 * expected.norm()


@pytest.mark.parametrize("cut", [1, 5])
def test_a_run_can_be_cut_at_any_step(cut):
    model, episodes = jittered(ARCHITECTURES["awkward"]), ragged(9)
    with torch.no_grad():
        whole = roll_out(model, episodes, engine=unroll)
        first = roll_out(model, episodes, steps=range(cut), engine=unroll)
        second = roll_out(model, episodes, steps=range(cut, episodes.steps), state=first.state, engine=unroll)
    for name, trace in whole.traces.items():
        if name != "output":  # PyTorch's sigmoid rounds differently at the end of a tensor.
            assert torch.equal(torch.cat([first.traces[name], second.traces[name]], 1), trace), name
    assert all(torch.equal(second.state[name], value) for name, value in whole.state.items())


def test_zero_memory_zero_keys_and_extreme_sharpness_give_no_nan():
    model, episodes = jittered({"locations": 7, "columns": 3}), ragged(3)
    model.initial_memory.zero_()
    model.controller.heads.weight.data.zero_()
    model.controller.heads.bias.data.zero_()
    when, zero = torch.from_numpy(episodes.valid), torch.zeros(1, 1, 1)
    edits = [Edit(hook, when, zero + 1, zero + 999) for hook in ("read_sharpness", "write_sharpness")]
    traces = model(episodes, [Given(edits)], model.shapes)
    traces["logits"].sum().backward()
    with torch.no_grad():
        fused = roll_out(model, episodes, [Given(edits)], model.shapes, engine=unroll).traces
    assert not traces["read_key"].any() and not traces["memory"].any()
    assert all(trace.isfinite().all() for trace in (*traces.values(), *fused.values()))
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert all(np.isfinite(part).all() for part in kernel_gradient(model, episodes, edits)[1].values())


@pytest.mark.parametrize(
    ("changes", "widths"),
    [
        ({"locations": 4 * WIDE}, [1, 2, 3, 4]),
        ({"locations": 2 * WIDE + 7, "read_heads": 2, "write_heads": 3}, [1, 2, 2 + 7 / WIDE]),
        ({"locations": 5 * WIDE, "max_shift": 3}, [1, 2, 3, 4, 5]),
        ({"locations": 3 * WIDE, "max_shift": WIDE // 2 + 1}, [2, 3]),
    ],
)
def test_rows_that_are_alike_are_left_out_and_nothing_changes(changes, widths):
    model = jittered({"units": 6, "columns": 3, "initial_memory": "constant"} | changes)
    longest = -(-changes["locations"] // (4 * changes.get("max_shift", 1)))  # A shift can just reach every row.
    episodes = TASK.sample(3, length=(longest, longest + 3), repeats=1)
    layout = Layout(model)
    windows, _ = narrowest(model, layout, episodes.steps, model.initial_state(1))
    columns = windows.tables[np.unique(windows.chosen), layout.kernel.FIELDS.names.index("memory"), 2]
    assert set(columns / WIDE) == set(widths)
    check_against_float64(model, episodes)
