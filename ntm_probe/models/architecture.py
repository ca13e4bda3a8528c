"""A model before it is built: its controller's settings, its memory, and how it is shown the input.

Only `build` imports PyTorch, so that listing settings, and refusing bad ones, is quick.
"""

import math
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar, NamedTuple, get_args

import numpy as np
from pydantic import Field, create_model
lazy import torch

from ntm_probe.models import hooks
from ntm_probe.models.footprint import Footprint
from ntm_probe.models.hooks import HookPoint, HookPoints
from ntm_probe.models.memory import Memory
from ntm_probe.models.settings import Group
from ntm_probe.registry import register, signature_of
from ntm_probe.tasks import Task
from ntm_probe.tasks.streams import Stream
lazy from ntm_probe.models.controller import Controller
lazy from ntm_probe.models.layers import Feedforward, Lstm
lazy from ntm_probe.models.machine import Machine

CONSTANT_MEMORY = 1e-6
PLAIN = bool | int | float | str  # What a setting can be.
MEANINGS = {"controller": "the controller's output", "controller_cell": "the controller's LSTM cell"}
GATES = {  # Of an LSTM layer, in the order of its linear map.
    "input_gate": "the share of the candidate that enters the LSTM's cell",
    "forget_gate": "the share of the last cell that is kept",
    "output_gate": "the share of the squashed cell that is put out",
    "candidate": "the value that is offered to the cell",
}

Shapes = tuple[tuple[str, tuple[int, ...]], ...]  # Of a controller's initial state, by name.

_global_generator = threading.Lock()


class Channels(NamedTuple):
    """All that a model needs to know of a task."""

    inputs: int
    outputs: int
    data_bits: int


class Wiring(NamedTuple):
    """What a controller is built for: a task's channels and a memory. `rng` depends on the seed alone."""

    inputs: int
    outputs: int
    memory: Memory
    rng: np.random.Generator

    @property
    def reads(self) -> int:
        """How many numbers are read in a step."""
        axes = self.memory.axes()
        return len(axes["read_head"]) * len(axes["column"])

    @property
    def controls(self) -> int:
        """How many numbers the controller emits in a step."""
        return sum(map(math.prod, self.memory.raw_shapes().values()))


type ControllerClass = type[Controller]  # pydantic evaluates a field's annotation, which would import PyTorch.


class ControllerSettings(Group):
    """A kind of controller, with its settings. For a user's class, `settings_class` makes one from its constructor."""

    registered_as: ClassVar[str] = "controller"

    name: ClassVar[str]
    recurrent: ClassVar[bool]
    controller_class: ClassVar[ControllerClass]

    def build(self, wiring: Wiring) -> Controller:
        arguments = self.model_dump()
        if "wiring" in signature_of(self.controller_class.__init__).parameters:
            arguments["wiring"] = wiring
        with _global_generator, torch.random.fork_rng([]):  # PyTorch's own layers draw their weights from it.
            torch.default_generator.manual_seed(int(wiring.rng.integers(2**63)))
            return self.controller_class(**arguments)

    def footprint(self, wiring: Wiring) -> Footprint:
        """Of this controller with that memory. It is built on the meta device, where tensors take no room."""
        with torch.device("meta"):
            rows = torch.empty(wiring.memory.locations, wiring.memory.columns)
            return Machine(self.build(wiring), wiring.memory, rows).footprint


@cache
def settings_class(controller: Any) -> type[ControllerSettings]:
    """The settings of a registered controller: the plain arguments of its constructor."""
    if issubclass(controller, ControllerSettings):
        return controller
    fields: dict[str, Any] = {}
    for name, argument in list(signature_of(controller.__init__).parameters.items())[1:]:
        meaning = f"An argument of {controller.__name__}."
        if isinstance(argument.default, PLAIN):
            fields[name] = type(argument.default), Field(argument.default, description=meaning)
        elif argument.default is argument.empty and name != "wiring" and not argument.kind.name.startswith("VAR"):
            kind = argument.annotation if argument.annotation in get_args(PLAIN) else PLAIN
            fields[name] = kind, Field(description=meaning)
    made = create_model(f"{controller.__name__}Settings", __base__=ControllerSettings, **fields)
    made.recurrent, made.controller_class = controller.recurrent, controller
    return made


class LayerSettings(ControllerSettings):
    """The settings of the built-in controllers, which `models/layers.py` defines."""

    controller: str
    """The kind of controller."""
    layers: int = Field(default=1, ge=1, le=16)
    """Layers in the controller. Each sees the input, the reads and the layer below, and each feeds the heads."""
    units: int = Field(default=100, ge=1, le=4096)
    """Units in each layer."""
    weight_gain: float = Field(default=1.0, ge=0)
    """A factor on the initial (Glorot) weights of the controller's layers."""
    bias_deviation: float = Field(default=0.0, ge=0)
    """The standard deviation of the initial biases of the controller's layers."""
    forget_bias: float = 0.0
    """The initial bias of the LSTM's forget gates."""

    def build(self, wiring: Wiring) -> Controller:
        return Lstm(wiring, self) if self.recurrent else Feedforward(wiring, self)

    def layer_shapes(self, wiring: Wiring) -> list[tuple[int, int]]:
        """The inputs and outputs of each layer's linear map. An LSTM also sees its own output, and has four gates."""
        own, outputs = (self.units, 4 * self.units) if self.recurrent else (0, self.units)
        first = wiring.reads + own + wiring.inputs
        return [(first, outputs)] + [(first + self.units, outputs)] * (self.layers - 1)

    def gate_names(self, layer: int) -> list[str]:
        """In a stack each layer's gates are hook points of their own, since they act on the next layer's."""
        return [f"{gate}_{layer}" if self.layers > 1 else gate for gate in GATES]

    def gate_hooks(self) -> tuple[dict[str, HookPoint], dict[str, int]]:
        """The hook points of the gates, and the size of their dimension. A feedforward controller has none."""
        if not self.recurrent:
            return {}, {}
        dim = "layer_unit" if self.layers > 1 else "unit"
        points = {
            name: HookPoint((dim,), GATES[gate], "any" if gate == "candidate" else "share", on_request=True)
            for layer in range(self.layers)
            for gate, name in zip(GATES, self.gate_names(layer), strict=True)
        }
        return points, {dim: self.units}

    def footprint(self, wiring: Wiring) -> Footprint:
        joined, state = self.layers * self.units, list(MEANINGS) if self.recurrent else ["controller"]
        maps = [*self.layer_shapes(wiring), (joined, wiring.controls), (joined + wiring.reads, wiring.outputs)]
        initial = wiring.reads + (len(state) * joined if self.recurrent else 0)
        shapes, channels = tuple((name, (joined,)) for name in state), (wiring.inputs, wiring.outputs)
        gates, sizes = self.gate_hooks()
        points = hook_points_of(
            wiring.memory, channels, self.recurrent, shapes, tuple(gates.items()), tuple(sizes.items())
        )
        return Footprint(initial + sum((inputs + 1) * outputs for inputs, outputs in maps), points)


@register
class LstmSettings(LayerSettings):
    name, recurrent = "lstm", True
    controller: str = "lstm"


@register
class FeedforwardSettings(LayerSettings):
    name, recurrent = "ff", False
    controller: str = "feedforward"


class Encoding(Group):
    """How the controller is shown the input."""

    signed_bits: bool = False
    """Show the controller data bits as −1 and 1, and a blank step as 0."""
    number_gain: float = Field(default=1.0, gt=0)
    """A factor on the input channels that are not data bits: flags, the repeat count and priorities."""


@dataclass(frozen=True)
class Architecture:
    controller: ControllerSettings
    memory: Memory
    encoding: Encoding

    @property
    def groups(self) -> list[Group]:
        """Those whose settings apply."""
        return [self.controller, self.memory, self.encoding] if self.memory.hooks else [self.controller, self.encoding]

    @property
    def parts(self) -> list[type]:
        """The classes that are registered for its memory and its controller."""
        return [type(self.memory), getattr(self.controller, "controller_class", type(self.controller))]

    def build(self, task: Task | Channels, seed: int, without: Collection[str] = (), attempt: int = 0) -> Machine:
        """A model whose initial weights depend on `seed` (and `attempt`) alone, not on PyTorch's global generator."""
        memory, encoding = self.memory, self.encoding
        controller = self.controller.build(Wiring(task.inputs, task.outputs, memory, Stream.WEIGHTS.rng(seed, attempt)))
        shape = (memory.locations, memory.columns) if memory.hooks else (0, 0)
        if memory.initial_memory == "constant":
            rows = torch.full(shape, CONSTANT_MEMORY)
        else:
            rows = torch.from_numpy(Stream.MEMORY.rng(seed).normal(0, memory.memory_deviation, shape)).float()
        if memory.initial_memory == "learned":
            rows = torch.nn.Parameter(rows)
        is_bit = torch.arange(task.inputs) < task.data_bits
        gain = torch.where(is_bit, 2.0 if encoding.signed_bits else 1.0, encoding.number_gain)
        return Machine(controller, memory, rows, without, gain, is_bit * float(encoding.signed_bits))

    def footprint(self, task: Task) -> Footprint:
        found = self.controller.footprint(Wiring(task.inputs, task.outputs, self.memory, Stream.WEIGHTS.rng(0)))
        learned = found.numbers(["memory"]) if self.memory.initial_memory == "learned" else 0
        return found._replace(parameters=found.parameters + learned)


@lru_cache  # Every run asks several times.
def hook_points_of(
    memory: Memory,
    channels: tuple[int, int],
    recurrent: bool,
    state: Shapes,
    declared: tuple[Any, ...],
    sizes: tuple[tuple[str, int], ...],
) -> HookPoints:
    """A model's hook points, from its controller's channels, state, `declared` hook points and their `sizes`."""
    of_memory, shapes = memory.hook_points(), dict(state)
    own: dict[str, HookPoint] = dict(declared)
    axes: dict[str, Any] = {"input_channel": range(channels[0]), "output_channel": range(channels[1])}
    axes |= {dim: range(size) for dim, size in sizes}
    for name, shape in shapes.items():
        if name not in of_memory and 0 not in shape:
            own.setdefault(
                name, HookPoint(_dims(name, shapes), MEANINGS.get(name, f"the controller's {name}"), carries=True)
            )
            axes |= dict(zip(own[name].dims, map(range, shape), strict=True))
    first = {"input": hooks.INPUT, "recurrence": hooks.RECURRENCE} if recurrent else {"input": hooks.INPUT}
    points = {**first, **own, **of_memory, "logits": hooks.LOGITS, "output": hooks.OUTPUT}
    return HookPoints(points, {**axes, **of_memory.axes})


def _dims(name: str, shapes: Mapping[str, tuple[int, ...]]) -> tuple[str, ...]:
    """A part of the state that has the shape of `controller` shares its `unit`. Any other has dimensions of its own."""
    if shapes[name] == shapes.get("controller"):
        return ("unit",)
    return tuple(f"{name}_{axis}" for axis in ("block", "row", "unit")[3 - len(shapes[name]) :])
