"""The base of trainable controllers: some layers, a linear map to the memory's controls, and a linear output."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from ntm_probe.models.architecture import Wiring
from ntm_probe.models.controller import Controller
from ntm_probe.models.hooks import Values


class Dense(nn.Module):
    """x @ weight + bias, with Glorot's initial weights."""

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> None:
        super().__init__()
        limit = gain * (6 / (inputs + outputs)) ** 0.5
        self.weight = nn.Parameter(torch.tensor(rng.uniform(-limit, limit, (inputs, outputs)), dtype=torch.float32))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, *parts: Tensor) -> Tensor:
        return torch.addmm(self.bias, torch.cat(parts, -1), self.weight)


class Network(Controller):
    """A controller for any task and any memory. A subclass brings its `layers`, and says in `think` how to run them.

    `controller`, and each other part of the state that `state_names` lists, has `units` numbers. If the network is
    `recurrent`, their initial values are learned.
    """

    state_names: tuple[str, ...] = ("controller",)

    def __init__(self, wiring: Wiring, units: int, layers: nn.Module) -> None:
        super().__init__()
        memory, axes = wiring.memory, wiring.memory.axes()
        self.inputs, self.outputs, self.memory, self.units = wiring.inputs, wiring.outputs, memory, units
        self.raw_shapes = memory.raw_shapes()
        self.activations = {name: point.activation for name, point in memory.hook_points().items() if point.activation}
        self.layers = layers
        self.heads = Dense(units, wiring.controls, wiring.rng, memory.head_gain)
        self.output = Dense(units + wiring.reads, wiring.outputs, wiring.rng)
        self.initial = nn.ParameterDict({name: torch.zeros(units) for name in self.state_names if self.recurrent})
        self.initial["read_vector"] = torch.zeros(len(axes["read_head"]), len(axes["column"]))
        biases = self.split_controls(self.heads.bias.data)
        for name, bias in memory.biases().items():
            biases[name][...] = torch.tensor(bias)

    def initial_state(self) -> Values:
        return {name: self.output.bias.new_zeros(self.units) for name in self.state_names} | {**self.initial}

    def emit(self, controller: Tensor, /) -> Values:
        return {name: self.activations[name](raw) for name, raw in self.split_controls(self.heads(controller)).items()}

    def answer(self, controller: Tensor, reads: Tensor) -> Tensor:
        return self.output(controller, reads.flatten(1))

    def split_controls(self, raw: Tensor) -> Values:
        """The linear map to the heads [..., place], as a view of each control before its activation."""
        parts = raw.split([math.prod(shape) for shape in self.raw_shapes.values()], -1) if self.raw_shapes else ()
        return {
            name: part.view((*raw.shape[:-1], *shape))
            for (name, shape), part in zip(self.raw_shapes.items(), parts, strict=True)
        }
