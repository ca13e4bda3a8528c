"""The built-in controllers: stacks of LSTM or feedforward layers.

They are wired as in Graves (2013): each layer sees the input, the reads and the layer below, and all feed the output.
"""

import torch
from torch import Tensor, nn

from ntm_probe.models.architecture import LayerSettings, Wiring
from ntm_probe.models.hooks import Hook, Values, no_hook
from ntm_probe.models.network import Dense, Network


class Layers(Network):
    """`controller` is the outputs of all layers, end to end."""

    layers: nn.ModuleList

    def __init__(self, wiring: Wiring, settings: LayerSettings) -> None:
        layers = [Dense(*shape, wiring.rng, settings.weight_gain) for shape in settings.layer_shapes(wiring)]
        super().__init__(wiring, settings.layers * settings.units, nn.ModuleList(layers))
        self.settings = settings
        for layer in layers:
            layer.bias.data += torch.tensor(wiring.rng.normal(0, settings.bias_deviation, len(layer.bias)))


class Feedforward(Layers):
    recurrent = False

    def think(self, seen: Tensor, reads: Tensor, state: Values) -> Values:
        hidden: list[Tensor] = []
        for layer in self.layers:
            hidden.append(layer(reads.flatten(1), *hidden[-1:], seen).tanh())
        return {"controller": torch.cat(hidden, -1)}


class Lstm(Layers):
    state_names = ("controller", "controller_cell")

    def __init__(self, wiring: Wiring, settings: LayerSettings) -> None:
        super().__init__(wiring, settings)
        self.hooks, self.axes = settings.gate_hooks()
        for layer in self.layers:
            layer.get_parameter("bias").data.chunk(4)[1].add_(settings.forget_bias)

    def think(self, seen: Tensor, reads: Tensor, state: Values, hook: Hook = no_hook) -> Values:
        hidden: list[Tensor] = []
        cells = []
        last_hidden, last_cells = (state[name].split(self.settings.units, -1) for name in self.state_names)
        for index, (layer, own, cell) in enumerate(zip(self.layers, last_hidden, last_cells, strict=True)):
            raw = layer(reads.flatten(1), own, *hidden[-1:], seen).chunk(4, -1)
            gates = raw[0].sigmoid(), raw[1].sigmoid(), raw[2].sigmoid(), raw[3].tanh()
            names = self.settings.gate_names(index)
            input_gate, forget_gate, output_gate, candidate = map(hook, names, gates, strict=True)
            cells.append(forget_gate * cell + input_gate * candidate)
            hidden.append(output_gate * cells[-1].tanh())
        return {"controller": torch.cat(hidden, -1), "controller_cell": torch.cat(cells, -1)}

    def step(self, seen: Tensor, reads: Tensor, state: Values, hook: Hook) -> Values:
        return {name: hook(name, value) for name, value in self.think(seen, reads, state, hook).items()}
