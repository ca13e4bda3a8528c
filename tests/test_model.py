from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils import prune

import ntm_probe
from ntm_probe.engines.choice import choose_engine, run_tensors
from ntm_probe.models.memories import ntm as memory
from ntm_probe.training.settings import resolve
from tests.networks import TASKS

ENGINES = ["fused", "torch"]


def drift(shift, sharpness, locations):
    weights = torch.eye(locations, dtype=torch.float64)[0]
    for _ in range(40):
        weights = memory.sharpen(memory.rotate(weights, shift.double()), torch.tensor(sharpness))
    return weights


@pytest.mark.parametrize(("sharpness", "peak"), [(1.0, 0.142), (2.0, 0.959)])
def test_a_leaky_shift_blurs_unless_it_is_sharpened(sharpness, peak):
    assert drift(torch.tensor([0.1, 0.8, 0.1]), sharpness, 24).max() == pytest.approx(peak, abs=5e-4)


@pytest.mark.parametrize(("sharpness", "distance"), [(1.0, 28.0), (3.0, 36.0)])
def test_a_scalar_shift_of_seven_tenths(sharpness, distance):
    weights = drift(memory.spread_shift(torch.tensor(0.7), 1), sharpness, 128)
    assert weights @ torch.arange(128.0).double() == pytest.approx(distance, abs=0.05)


def test_a_scalar_shift_is_shared_between_its_neighbours():
    shift = dict(zip(range(-8, 9), memory.spread_shift(torch.tensor(6.7), 8).tolist(), strict=True))
    assert {offset: share for offset, share in shift.items() if share} == pytest.approx({6: 0.3, 7: 0.7}, abs=1e-6)


def test_content_weights_are_a_softmax_of_cosines():
    rows, key = torch.tensor([[2.0, 0], [0, 5], [-1, 0], [0, 0]]), torch.tensor([[3.0, 0]])
    weights = memory.match_content(rows, key, torch.tensor([np.log(2)], dtype=torch.float32))
    assert weights[0].tolist() == pytest.approx(np.array([2, 1, 0.5, 1]) / 4.5)


def test_all_heads_erase_before_any_adds():
    old, weights = torch.tensor([[8.0]]), torch.tensor([[0.5], [1.0]])
    erase, add = torch.tensor([[1.0], [0.5]]), torch.tensor([[2.0], [-3.0]])
    assert memory.write(old, weights, erase, add) == 8 * 0.5 * 0.5 + 1 - 3
    assert memory.write(old, weights.flip(0), erase.flip(0), add.flip(0)) == 0


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize(("task", "parameters"), [("recall", 1_344_518), ("ngrams", 331_905)])
def test_the_baseline_has_the_papers_parameter_count(task, parameters):
    assert count(resolve(task, {"model": "lstm"}).build(0)) == parameters


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("task", TASKS)
def test_the_matched_baseline_is_within_five_percent(task, recipe):
    matched, ntm, feedforward = (
        resolve(task, {"model": m, "recipe": recipe}) for m in ("lstm-matched", "ntm-lstm", "ntm-ff")
    )
    assert count(matched.build(0)) == pytest.approx(count(ntm.build(0)), rel=0.05)
    assert all(settings.parameters == count(settings.build(0)) for settings in (matched, ntm, feedforward))


def test_only_a_learned_memory_makes_parameters_grow_with_locations():
    def growth(kind):
        small, large = (resolve("copy", {"initial_memory": kind, "locations": n}).build(0) for n in (32, 64))
        return count(large) - count(small)

    assert [growth(kind) for kind in ("constant", "random", "learned")] == [0, 0, 32 * 20]


def test_the_lstm_is_pytorchs():
    network = resolve("copy", {"model": "lstm", "layers": 1, "units": 6}).build(0).controller
    cell, weight = torch.nn.LSTMCell(9, 6), network.layers[0].weight.detach()
    in_torch_order = torch.cat([weight.chunk(4, 1)[gate] for gate in (0, 1, 3, 2)], 1).T
    bias = torch.cat([network.layers[0].bias.chunk(4)[gate] for gate in (0, 1, 3, 2)])
    cell.load_state_dict(
        {"weight_hh": in_torch_order[:, :6], "weight_ih": in_torch_order[:, 6:], "bias_ih": bias, "bias_hh": 0 * bias}
    )
    seen, hidden, last_cell = torch.randn(2, 21, generator=torch.Generator().manual_seed(0)).split([9, 6, 6], 1)
    state = network.think(seen, torch.zeros(2, 0, 1), {"controller": hidden, "controller_cell": last_cell})
    torch.testing.assert_close(tuple(state.values()), cell(seen, (hidden, last_cell)))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_episode_does_not_depend_on_the_rest_of_its_batch(engine):
    model, episodes = resolve("copy", {"heads": 2}).build(0), TASKS["copy"].sample(11, length=(1, 6))
    together = ntm_probe.run(model, episodes, with_memory=True, engine=engine)
    for index in 0, 10:
        alone = ntm_probe.run(model, episodes[index], with_memory=True, engine=engine)
        for name in model.hooks.keys() & alone.keys():
            np.testing.assert_allclose(alone[name][0], together[name][index], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_trace_is_labelled_and_is_zero_past_the_end(engine):
    model, episodes = resolve("recall", {"read_heads": 2, "write_heads": 3}).build(0), TASKS["recall"].sample(6)
    trace = ntm_probe.run(model, episodes, keep=model.shapes, engine=engine)
    assert trace["offset"].values.tolist() == [-1, 0, 1] and not episodes.valid.all()
    for name, dims in ((name, point.dims) for name, point in model.hooks.items()):
        assert trace[name].dims == ("episode", "step", *dims)
        assert not trace[name].values[~episodes.valid].any(), name
    for name in (name for name, point in model.hooks.items() if point.is_normalised):
        np.testing.assert_allclose(trace[name].values[episodes.valid].sum(-1), 1, atol=1e-5)


def test_reads_see_the_memory_before_the_steps_write():
    model = resolve("copy", {"initial_memory": "random"}).build(0)
    trace = ntm_probe.run(model, TASKS["copy"].sample(2, length=3), with_memory=True)
    before = trace["memory"].shift(step=1).fillna(trace["initial_memory"])
    read = (trace["read_weights"] * before).sum("location").transpose(*trace["read_vector"].dims)
    np.testing.assert_allclose(trace["read_vector"], read, atol=1e-6)


@pytest.mark.parametrize("kind", ["constant", "random"])
def test_a_resized_memory_keeps_its_rows_and_gains_blank_ones(kind):
    model = resolve("copy", {"initial_memory": kind}).build(0)
    larger = model.resized(256).initial_memory
    assert torch.equal(torch.cat([larger[:64], larger[-64:]]), model.initial_memory)  # They stay next to location 0.
    assert (larger[64:-64] == (larger[0] if kind == "constant" else 0)).all()
    with pytest.raises(ntm_probe.ProbeError, match="learned initial memory"):
        resolve("copy", {"initial_memory": "learned"}).build(0).resized(256)


ALTERATIONS = {
    "hook": lambda model: model.controller.heads.register_forward_hook(lambda module, inputs, output: 0 * output),
    "method": lambda model: setattr(model.controller, "answer", lambda controller, reads: reads[:, 0, :8]),
    "pruning": lambda model: prune.remove(prune.l1_unstructured(model.controller.heads, "weight", 0.5), "weight"),
    "one row": lambda model: setattr(model, "initial_memory", torch.ones(1, 20)),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_an_altered_network_runs_as_it_now_is(alteration):
    model, episodes = resolve("copy", {"units": 8, "max_shift": 3}).build(0), TASKS["copy"].sample(2, length=3)
    assert choose_engine("auto", model) == "fused"
    ALTERATIONS[alteration](model)
    np.testing.assert_allclose(ntm_probe.run(model, episodes)["logits"], model(episodes)["logits"].detach(), atol=1e-5)


def test_the_kernel_refuses_a_memory_of_another_width():
    model = ntm_probe.NTM(resolve("copy").build(0).controller, torch.ones(16, 64))
    with pytest.raises(ntm_probe.ProbeError, match="unaltered"):
        choose_engine("fused", model)


def test_episodes_can_be_reversed_but_not_cut_in_one_array_alone():
    model, episodes = resolve("copy").build(0), TASKS["copy"].sample(3)
    np.testing.assert_array_equal(
        ntm_probe.run(model, episodes[::-1])["logits"], ntm_probe.run(model, episodes)["logits"][::-1]
    )
    with pytest.raises(ntm_probe.ProbeError, match="input of these copy episodes must have shape"):
        replace(episodes, input=episodes.input[:, :2])


def test_one_intervention_needs_no_list():
    model, episodes, removal = resolve("copy").build(0), TASKS["copy"].sample(2), ntm_probe.Without("memory")
    assert ntm_probe.run(model, episodes)["read_vector"].any()
    assert not ntm_probe.run(model, episodes, removal)["read_vector"].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steps": range(8)}, r"within range\(7\)"),
        ({"steps": range(0, 6, 2)}, "in a row"),
        ({"steps": range(3, 3)}, "one or more"),
        ({"state": {"memory": torch.zeros(2, 128, 20)}}, "state must have the shapes"),
        ({"interventions": [lambda value, step: value]}, "inside Apply"),
    ],
)
def test_a_run_that_makes_no_sense_is_refused(arguments, message):
    with pytest.raises(ntm_probe.ProbeError, match=message):
        run_tensors(resolve("copy").build(0), TASKS["copy"].sample(2, length=3), **arguments)


def test_a_trace_past_the_free_memory_is_refused():
    model = resolve("copy", {"locations": 65_536, "columns": 64}).build(0)
    with pytest.raises(ntm_probe.ProbeError, match=r"needs about 3,3\d\d.\d GB of memory"):
        ntm_probe.run(model, TASKS["copy"].sample(100, length=1000), keep="memory")
