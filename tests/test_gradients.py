"""`gradients` and `.grad`, against finite differences in float64."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ntm_probe
from ntm_probe import ProbeError, Scale, registry
from ntm_probe.models import edits
from ntm_probe.training.settings import resolve
from tests.networks import TASK, jittered
from tests.pages import mine_source

EPISODES = TASK.sample(3, length=(1, 2), repeats=(1, 2))
SMALL = {"locations": 5, "columns": 3, "units": 4, "initial_memory": "random"}
MODEL = jittered(SMALL).double()
EPSILON = 1e-6


def cost(model, interventions=()):
    logits = model(EPISODES, interventions, ["logits"])["logits"].detach().numpy()
    return TASK.measure(EPISODES, logits)["cost"].sum()


class Nudge:
    """Adds to a hook point, without regard to its range."""

    def __init__(self, hook, offset):
        self.hook, self.offset = hook, torch.from_numpy(offset)

    def edits(self, model, episodes, intact):
        return [edits.Edit(self.hook, torch.from_numpy(episodes.valid), torch.ones_like(self.offset), self.offset)]


def tie_breakers(model):
    """A DNC allocates rows in the order of their usage, and has no derivative at a tie. At first all are tied."""
    if "usage" not in model.shapes:
        return []
    return [ntm_probe.Set("usage", np.linspace(0.05, 0.45, *model.shapes["usage"]), step=0)]


def check_every_hook_point(model, monkeypatch):
    monkeypatch.setattr(edits, "is_distribution", lambda value, is_whole: torch.ones(value.shape[:-1], dtype=bool))
    untied, rng = tie_breakers(model), np.random.default_rng(0)
    found = ntm_probe.gradients(model, EPISODES, list(model.shapes), interventions=untied)
    for hook in model.shapes:
        direction = rng.normal(size=found[hook].shape)
        above, below = (cost(model, [*untied, Nudge(hook, sign * EPSILON * direction)]) for sign in (1, -1))
        expected = (above - below) / (2 * EPSILON)
        assert (found[hook].values * direction).sum() == pytest.approx(expected, rel=1e-6, abs=1e-6), hook


@pytest.mark.parametrize("memory", [name for name in registry.registered("memory") if name != "none"])
def test_it_matches_finite_differences_at_every_hook_point(memory, monkeypatch):
    """A recipe's small head weights give tiny keys, whose cosines curve too sharply for a finite difference."""
    model = resolve(TASK.name, {"model": f"{memory}-lstm", "head_gain": 1, **SMALL}).build(0)
    check_every_hook_point(model.double(), monkeypatch)


@pytest.mark.parametrize("changes", [{"read_heads": 0, "layers": 2, "units": 3}, SMALL | {"controller": "feedforward"}])
def test_so_it_does_for_other_controllers(changes, monkeypatch):
    check_every_hook_point(jittered(changes).double(), monkeypatch)


def test_so_it_does_for_a_users_memory_whose_blank_rows_do_no_harm(own_registry, monkeypatch):
    exec(mine_source(), {"__name__": "mine"})
    model = resolve(TASK.name, {"model": "stack-gru", "units": 4, "locations": 9}).build(0).double()
    check_every_hook_point(model, monkeypatch)


def test_it_is_labelled_like_a_trace_and_leaves_the_weights_alone():
    found, trace = ntm_probe.gradients(MODEL, EPISODES), ntm_probe.run(MODEL, EPISODES)
    for name in trace.drop_vars("initial_memory"):
        assert found[name].dims == trace[name].dims and found[name].coords.equals(trace[name].coords)
    assert not found.controller.where(~found.valid, 0).any()
    assert all(parameter.grad is None for parameter in MODEL.parameters())


def test_a_metric_and_interventions():
    def twice_the_read(episodes, logits, read_vector):
        return 2 * read_vector[:, 1].sum((1, 2))

    with torch.no_grad():
        found = ntm_probe.gradients(MODEL, EPISODES, "read_vector", twice_the_read).read_vector
    assert (found.sel(step=1) == 2).all() and not found.sel(step=slice(2, None)).any()
    cut = ntm_probe.gradients(MODEL, EPISODES, "write_add", interventions=[Scale("read_vector", 0)])
    assert not cut.write_add.any()


def test_blank_rows_do_not_swamp_the_written_ones(published):
    recording = ntm_probe.load(published / "recall" / "ntm-lstm")
    model, episodes = recording.model(0), recording.task.sample(4, items=3)
    is_written = np.linalg.norm(ntm_probe.run(model, episodes, keep=["memory"]).memory, axis=-1) > 0.01
    raw, masked = (ntm_probe.gradients(model, episodes, "memory", blank_rows=kept).memory for kept in (True, False))
    share_in_written = [
        (sizes := abs(one).sum("column").values)[is_written].sum() / sizes.sum() for one in (raw, masked)
    ]
    assert share_in_written[0] < 0.1 and share_in_written[1] > 0.99
    assert masked.equals(raw.where(masked.notnull()))


@pytest.mark.parametrize("retained", [False, True])
def test_a_backward_pass_fills_the_grad_of_a_trace(retained):
    model = jittered(SMALL).double()
    hooks = [hook for hook in model.shapes if hook not in ("input", "recurrence", "output")]
    trace, expected = model(EPISODES, keep=hooks), ntm_probe.gradients(model, EPISODES, hooks, lambda _, x: x.sum())
    for hook in hooks if retained else ():
        trace[hook].retain_grad()
    trace["logits"].sum().backward()
    for hook in hooks:
        assert_allclose(trace[hook].grad, expected[hook], atol=1e-12, err_msg=hook)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda episodes, logits: logits.sum(-1), r"one number for each of the 3 episodes, not shape \(3, "),
        (lambda episodes, logits: logits.detach().numpy().sum(), "must give a tensor of real numbers, not float64"),
        (lambda episodes, logits: (logits > 0).double().sum(), "has no gradient"),
        (lambda trace: 0, "must take the episodes, the logits"),
        (lambda episodes, logits, reads: 0, "'reads'"),
        ("cost", "a metric is a function"),
    ],
)
def test_a_bad_metric_is_refused(metric, message):
    with pytest.raises(ProbeError, match=message):
        ntm_probe.gradients(MODEL, EPISODES, "controller", metric)
