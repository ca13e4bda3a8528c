"""Users' controllers in the kernel, against their own PyTorch code in float64."""

import pytest
import torch
from torch import nn

import ntm_probe
from ntm_probe.engines.choice import choose_engine
from ntm_probe.models.architecture import Architecture, Encoding, settings_class
from ntm_probe.models.edits import Edit
from ntm_probe.models.memories.dnc import DncMemory
from ntm_probe.models.memories.ntm import NtmMemory
from ntm_probe.models.memory import NoMemory
from tests.networks import TASK
from tests.test_fused import check_against_float64, ragged

UNITS = 19


def joined(seen, reads):
    return torch.cat([seen, reads.flatten(1)], -1)


class Gru(ntm_probe.Network):
    def __init__(self, wiring):
        super().__init__(wiring, UNITS, nn.GRUCell(wiring.inputs + wiring.reads, UNITS))

    def think(self, seen, reads, state):
        return {"controller": self.layers(joined(seen, reads), state["controller"])}


class TorchLstm(ntm_probe.Network):
    state_names = ("controller", "key")  # The kernel has a field of that name too.

    def __init__(self, wiring):
        super().__init__(wiring, UNITS, nn.LSTMCell(wiring.inputs + wiring.reads, UNITS, bias=False))

    def think(self, seen, reads, state):
        return dict(zip(self.state_names, self.layers(joined(seen, reads), (*state.values(),)), strict=True))


class Mlp(ntm_probe.Network):
    recurrent = False

    def __init__(self, wiring):
        shared = nn.Linear(UNITS, UNITS)
        layers = nn.Sequential(nn.Linear(wiring.inputs + wiring.reads, UNITS), nn.ReLU(), shared, nn.SiLU(), shared)
        super().__init__(wiring, UNITS, layers)

    def think(self, seen, reads, state):
        return {"controller": self.layers(joined(seen, reads))}


class Formula(ntm_probe.Network):
    """Its `formula` makes the new state from a linear map of the input, and from the last state."""

    def __init__(self, wiring):
        super().__init__(wiring, UNITS, nn.Linear(wiring.inputs + wiring.reads, UNITS))
        self.gain = nn.Parameter(torch.ones(UNITS))

    def think(self, seen, reads, state):
        return {"controller": self.formula(self.layers(joined(seen, reads)), state["controller"])}


def formula(function):
    return type("Formula", (Formula,), {"formula": function})


def build(controller, memory=None, without=()):
    architecture = Architecture(settings_class(controller)(), memory or NtmMemory(locations=7, columns=5), Encoding())
    model = architecture.build(TASK, 0, without)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    return model


@pytest.mark.parametrize("memory", [None, DncMemory(locations=6, columns=3, read_heads=2), NoMemory()])
@pytest.mark.parametrize("controller", [Gru, TorchLstm, Mlp])
def test_traces_state_and_gradients(controller, memory):
    model = build(controller, memory)
    assert choose_engine("auto", model, training=True) == "fused"
    check_against_float64(model, ragged(5))


def in_place(self, new, old):
    new[:, :5].add_(old[:, 5:10])
    return new.mul_(0.5).sub_(old, alpha=0.25)


FOLLOWED = {
    "leaky": lambda self, new, old: 0.9 * old + (1 - 0.9) * new.tanh() - 0.1,
    "gated": lambda self, new, old: (1 - new.sigmoid()) * old + new.sigmoid() * -new / 2,
    "lerp": lambda self, new, old: torch.lerp(old, new.tanh(), new[:, :1].sigmoid()),
    "square": lambda self, new, old: (new * new).tanh(),
    "overlap": lambda self, new, old: torch.cat([new[:, 1:] * new[:, :-1] + new[:, 1:], old[:, -1:]], 1),
    "strided": lambda self, new, old: torch.cat([new[:, 1::2], old[:, ::2]], 1).tanh(),
    "in place": in_place,
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_formulas_that_the_kernel_follows(name):
    check_against_float64(build(formula(FOLLOWED[name])), ragged(3))


@pytest.mark.parametrize("hook", ["recurrence", "controller", "key", "read_key"])
def test_edits_of_its_state(hook):
    model, episodes = build(TorchLstm), ragged(4)
    half = torch.full((1, 1, *model.shapes[hook]), 0.5)
    check_against_float64(model, episodes, [Edit(hook, torch.from_numpy(episodes.valid), half, half / 5)])


class Halved(torch.autograd.Function):
    @staticmethod
    def forward(context, value):
        return value

    @staticmethod
    def backward(context, gradient):
        return gradient / 2


def clipped(self, new, old):
    if new.requires_grad:
        new.register_hook(lambda gradient: gradient.clamp(-1, 1))
    return new


REFUSED = {
    "detach": lambda self, new, old: new + old.detach(),
    "data": lambda self, new, old: new + old.data,
    "backward pass of its own": lambda self, new, old: Halved.apply(new),
    "requires_grad": clipped,
    "sin": lambda self, new, old: new.sin(),
    "parameter outside a linear map": lambda self, new, old: new * self.gain,
    "mixture of episodes": lambda self, new, old: new + old[:1],
    "ones": lambda self, new, old: new + torch.ones(UNITS),
    "empty_like": lambda self, new, old: nn.functional.dropout(new),
    "sum": lambda self, new, old: new if new.sum() > 0 else old,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_anything_else_runs_in_pytorch(cause):
    model = build(formula(REFUSED[cause]))
    assert choose_engine("auto", model, training=True) == "torch"
    with pytest.raises(ntm_probe.ProbeError, match=f"cannot follow.*{cause}"):
        choose_engine("fused", model)


def test_a_controller_that_changes_more_than_think_runs_in_pytorch():
    answering = type("Answering", (Gru,), {"answer": lambda self, *parts: 2 * Gru.answer(self, *parts)})
    hooked = build(Gru)
    hooked.controller.layers.register_forward_hook(lambda *_: None)
    assert {choose_engine("auto", model) for model in (build(answering), hooked)} == {"torch"}
