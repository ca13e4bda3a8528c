"""The DNC's kernel against the PyTorch definition in float64.

Allocation jumps where two usages cross, so a run in float32 and one in float64 can take different rows. These tests
keep usages either exactly equal or well apart.
"""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ntm_probe.engines.fused.runner import unroll
from ntm_probe.models.edits import Edit, hold
from ntm_probe.models.rollout import roll_out
from tests.networks import AWKWARD, TASK, jittered
from tests.test_fused import Given, check_against_float64, kernel_gradient, ragged

ARCHITECTURES = {
    "default size": {"initial_memory": "random"},
    "feedforward": {"controller": "feedforward", "initial_memory": "random", "locations": 64},
    "awkward": AWKWARD | {"read_heads": 3},
    "many heads": {"read_heads": 17, "locations": 70, "units": 33, "initial_memory": "random"},
    "deep": AWKWARD | {"layers": 3, "read_heads": 2, "columns": 35},
    "one row": AWKWARD | {"locations": 1},
    "two rows": AWKWARD | {"locations": 2},
}


def dnc(changes, without=()):
    return jittered({"memory": "dnc"} | changes, without)


def always(episodes):
    return torch.from_numpy(episodes.valid)


@pytest.mark.parametrize("count", [1, 5, 12])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_traces_state_and_gradients(name, count):
    check_against_float64(dnc(ARCHITECTURES[name]), ragged(count))


@given(st.integers(1, 5), st.integers(3, 140), st.integers(3, 35), st.sampled_from(["lstm", "feedforward"]))
@settings(derandomize=True, deadline=None, max_examples=15)
def test_any_size(read_heads, locations, columns, controller):
    sizes = {"read_heads": read_heads, "locations": locations, "columns": columns, "controller": controller}
    check_against_float64(dnc(sizes | {"units": 9, "initial_memory": "learned"}), ragged(2))


@pytest.mark.parametrize("mechanism", [name for name in dnc({}).mechanisms if name != "content"])
def test_training_without_a_mechanism(mechanism):
    check_against_float64(dnc(ARCHITECTURES["awkward"], [mechanism]), ragged(3))


@pytest.mark.parametrize("hook", [name for name in dnc({}).shapes if name not in ("input", "output")])
def test_two_edits_at_every_hook_point(hook):
    model, episodes = dnc(ARCHITECTURES["awkward"]), ragged(4)
    generator, shape = torch.Generator().manual_seed(0), model.shapes[hook]
    edits = []
    for leading in (4, episodes.steps), (1, 1):
        scale, offset = 0.5 + torch.rand(2, *leading, *shape, generator=generator) / 2
        if model.hooks[hook].is_normalised:
            scale = scale[..., :1]
            offset = (1 - scale) * offset.softmax(-1)
        elif model.hooks[hook].range == "share":
            offset = (1 - scale) * offset
        when = torch.rand(4, episodes.steps, generator=generator) < 0.5
        edits.append(Edit(hook, when & always(episodes), scale, offset))
    check_against_float64(model, episodes, edits)


@pytest.mark.parametrize("fixed", [[0.5, 0.25, 0.25, 0.5], [0.0, 1.0, 1.0, 0.5], [1.0, 0.0, 0.0, 0.0], [1.0] * 4])
def test_ties_and_usage_of_exactly_0_and_1(fixed):
    """Four rows are held, and the gradient of the other three passes through the product with theirs."""
    model, episodes = dnc(ARCHITECTURES["awkward"]), ragged(4)
    scale, offset = torch.ones(1, 1, 7), torch.zeros(1, 1, 7)
    scale[..., [0, 2, 3, 6]], offset[..., [0, 2, 3, 6]] = 0, torch.tensor(fixed)
    check_against_float64(model, episodes, [Edit("usage", always(episodes), scale, offset)])


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_a_gradient_at_usage_of_exactly_0(rows):
    """The first write misses these rows, so at the next step their usage is 0, and has a gradient all the same."""
    model, episodes = dnc(ARCHITECTURES["awkward"]), ragged(4)
    scale, offset = torch.ones(1, 1, 1, 7), torch.zeros(1, 1, 1, 7)
    scale[..., :rows] = 0
    edits = [Edit("write_weights", always(episodes) & (torch.arange(episodes.steps) % 2 == 0), scale, offset)]
    assert (model(episodes, [Given(edits)])["usage"][:, 1] == 0).sum(-1).tolist() == [rows] * 4
    check_against_float64(model, episodes, edits)


def test_a_full_memory():
    """Whole writes to fresh rows, and no freeing: every usage is exactly 0 or 1, until no row is left."""
    model, episodes = dnc(AWKWARD | {"locations": 3}), ragged(4)
    held = {"allocation_gate": 1.0, "write_amount": 1.0, "free_gate": 0.0}
    edits = [hold(hook, torch.tensor([value]), always(episodes)) for hook, value in held.items()]
    assert model(episodes, [Given(edits)])["usage"][0, :4].tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]
    check_against_float64(model, episodes, edits)


@pytest.mark.parametrize(("locations", "gain", "amount_bias"), [(3, 1, 0), (7, 1, -2), (7, 4, 3), (70, 1, 3)])
def test_links_are_undone_through_long_episodes(locations, gain, amount_bias):
    """Rows are written over many times, faintly or in full, and the backward pass has no tape of the links."""
    changes = {"locations": locations, "head_gain": gain, "write_amount_bias": amount_bias, "read_content_bias": -2}
    model = dnc(AWKWARD | changes | {"read_heads": 2, "forget_bias": -2})
    episodes = TASK.sample(2, length=10, repeats=15)
    drawn = 5 * torch.randn(2, episodes.steps, locations, generator=torch.Generator().manual_seed(0))
    given = Edit("allocation", always(episodes), torch.zeros(1, 1, 1), drawn.softmax(-1))  # Usages would come to tie.
    check_against_float64(model, episodes, [given])


@pytest.mark.parametrize(
    "weights", [[0.5, 0.5, 0, 0, 0, 0, 0], [0.2] * 5 + [0, 0], [1 / 7] * 7, [0.49, 0.49] + [0.004] * 5]
)
def test_links_are_undone_where_several_rows_wear_out_at_once(weights):
    model, episodes = dnc(ARCHITECTURES["awkward"]), TASK.sample(2, length=10, repeats=8)
    places = (torch.arange(7) + 3 * torch.arange(episodes.steps)[:, None]) % 7
    held = torch.tensor(weights)[places][None, :, None]
    when = always(episodes) & (torch.arange(episodes.steps) % 5 > 0)
    check_against_float64(model, episodes, [Edit("write_weights", when, torch.zeros(1, 1, 1, 1), held)])


def test_rows_that_start_alike_give_the_same_logits_whichever_are_taken():
    model, episodes = dnc({"allocation_gate_bias": 2}), ragged(5)
    with torch.no_grad():
        fused = roll_out(model, episodes, keep=["logits"], engine=unroll).traces["logits"]
        exact = copy.deepcopy(model).double()(episodes)["logits"]
    np.testing.assert_allclose(fused, exact, atol=1e-4)


@pytest.mark.parametrize("cut", [1, 3])
def test_a_run_can_be_cut_at_any_step(cut):
    model, episodes = dnc({"read_heads": 2}), ragged(9)
    with torch.no_grad():
        whole = roll_out(model, episodes, engine=unroll)
        first = roll_out(model, episodes, steps=range(cut), engine=unroll)
        second = roll_out(model, episodes, steps=range(cut, episodes.steps), state=first.state, engine=unroll)
    assert torch.equal(torch.cat([first.traces["logits"], second.traces["logits"]], 1), whole.traces["logits"])
    assert all(torch.equal(second.state[name], value) for name, value in whole.state.items())


def test_a_model_that_has_diverged_gives_nan():
    """The sort indexes by ranks, which must stay inside the memory whatever the usages are."""
    model, episodes = dnc({"locations": 70}), ragged(3)
    model.controller.heads.bias.data[-4] = torch.nan
    assert np.isnan(kernel_gradient(model, episodes)[0])
