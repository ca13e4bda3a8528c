"""The trained controller: feedforward or LSTM layers, a linear map to the heads, and a linear output."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ntm_probe.models.controller import Controller, Values
from ntm_probe.models.memory import spread_shift
from ntm_probe.models.settings import NetworkSettings


class Dense(nn.Module):
    """x @ weight + bias, with Glorot's initial weights."""

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> None:
        super().__init__()
        limit = gain * (6 / (inputs + outputs)) ** 0.5
        self.weight = nn.Parameter(torch.from_numpy(rng.uniform(-limit, limit, (inputs, outputs))).float())
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, *parts: Tensor) -> Tensor:
        return torch.addmm(self.bias, torch.cat(parts, -1), self.weight)


class Network(Controller):
    """Layers wired as in Graves (2013): each sees the input and the layer below, and all feed the output."""

    def __init__(self, settings: NetworkSettings, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.settings, self.inputs, self.outputs = settings, inputs, outputs
        self.read_heads, self.write_heads = settings.read_heads, settings.write_heads
        self.max_shift, self.recurrent = settings.max_shift, settings.controller == "lstm"
        heads, columns, units = self.read_heads + self.write_heads, settings.columns, settings.units
        reads, joined = self.read_heads * columns, settings.layers * units

        #: The [head, width] of each part of the heads' linear map, in order. Read heads come before write heads.
        self.emitted = {
            "key": (heads, columns),
            "strength": (heads, 1),
            "gate": (heads, 1),
            "shift": (heads, 1 if settings.shift_form == "scalar" else 2 * self.max_shift + 1),
            "sharpness": (heads, 1),
            "erase": (self.write_heads, columns),
            "add": (self.write_heads, columns),
        }
        fan_in, fan_out = reads + units * self.recurrent + inputs, units * (4 if self.recurrent else 1)
        self.layers = nn.ModuleList(
            Dense(fan_in + units * (layer > 0), fan_out, rng, settings.weight_gain) for layer in range(settings.layers)
        )
        self.heads = Dense(
            joined, sum(count * width for count, width in self.emitted.values()), rng, settings.head_gain
        )
        self.output = Dense(joined + reads, outputs, rng)
        learned = ["controller", "controller_cell"] if self.recurrent else []
        self.initial = nn.ParameterDict({name: torch.zeros(joined) for name in learned})
        self.initial["read_vector"] = torch.zeros(self.read_heads, columns)
        self._set_biases(rng)

    def initial_state(self) -> Values:
        return {"controller": self.output.bias.new_zeros(self.heads.weight.shape[0]), **self.initial}

    def think(self, seen: Tensor, reads: Tensor, state: Values) -> Values:
        reads, units = reads.flatten(1), self.settings.units
        hidden: list[Tensor] = []
        if not self.recurrent:
            for layer in self.layers:
                hidden.append(layer(reads, *hidden[-1:], seen).tanh())
            return {"controller": torch.cat(hidden, -1)}

        cells = []
        last_hidden, last_cells = state["controller"].split(units, -1), state["controller_cell"].split(units, -1)
        for layer, own, cell in zip(self.layers, last_hidden, last_cells, strict=True):
            admit, forget, reveal, candidate = layer(reads, own, *hidden[-1:], seen).chunk(4, -1)
            cells.append(forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh())
            hidden.append(reveal.sigmoid() * cells[-1].tanh())
        return {"controller": torch.cat(hidden, -1), "controller_cell": torch.cat(cells, -1)}

    def emit(self, controller: Tensor) -> Values:
        raw = self.split_emitted(self.heads(controller))
        if self.settings.shift_form == "scalar":
            shift = spread_shift(self.max_shift * raw["shift"][..., 0].tanh(), self.max_shift)
        else:
            shift = raw["shift"].softmax(-1)
        addressing = {
            "key": raw["key"].tanh(),
            "strength": softplus(raw["strength"][..., 0]),
            "gate": raw["gate"][..., 0].sigmoid(),
            "shift": shift,
            "sharpness": 1 + softplus(raw["sharpness"][..., 0]),
        }
        values = {"write_erase": raw["erase"].sigmoid(), "write_add": raw["add"].tanh()}
        for name, value in addressing.items():
            values[f"read_{name}"], values[f"write_{name}"] = value.split([self.read_heads, self.write_heads], 1)
        return values

    def answer(self, controller: Tensor, reads: Tensor) -> Tensor:
        return self.output(controller, reads.flatten(1))

    def split_emitted(self, raw: Tensor) -> Values:
        """The heads' linear map [..., place] as its parts, each [..., head, width]."""
        parts = raw.split([count * width for count, width in self.emitted.values()], -1)
        return {
            name: part.unflatten(-1, shape) for (name, shape), part in zip(self.emitted.items(), parts, strict=True)
        }

    def _set_biases(self, rng: np.random.Generator) -> None:
        settings, bias, readers = self.settings, self.split_emitted(self.heads.bias.data), self.read_heads
        bias["gate"][:readers], bias["gate"][readers:] = settings.read_gate_bias, settings.write_gate_bias
        bias["strength"][:readers] = settings.read_strength_bias
        bias["strength"][readers:] = settings.write_strength_bias
        bias["sharpness"][:], bias["erase"][:] = settings.sharpness_bias, settings.erase_bias
        for name, parameter in self.layers.named_parameters():
            if name.endswith("bias"):
                parameter.data += torch.from_numpy(rng.normal(0, settings.bias_deviation, len(parameter)))
                if self.recurrent:
                    parameter.data.chunk(4)[1].add_(settings.forget_bias)
