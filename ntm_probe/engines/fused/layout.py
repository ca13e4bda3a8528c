"""Where everything lies: each variable in a frame, and each matrix in the flat buffer of parameters.

A frame holds all that one step of one episode computes. It starts with the state, so that a run can be cut at any step,
and a trace or an edit is a span of it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused.memories import kernel_of
from ntm_probe.engines.fused.simd.vectors import NARROW, WIDE
from ntm_probe.models.layers import Layers
from ntm_probe.models.machine import Machine

INITIAL, OUTPUT, HEADS, LAYERS = range(4)  # The rows of a table of matrices. There is one for each layer.
#: The columns of a table of edits: where the value lies in a frame, and its length; where the unedited value is saved;
#: and the address of the edit's basis, and how many directions that has.
START, LENGTH, SAVED, BASIS, RANK = range(5)


class Fields(NamedTuple):
    """What a memory's step keeps in a frame, beside the controller's fields and `read_vector`.

    A field has the name of its hook point. Or `read_NAME` and `write_NAME` share the field NAME, read heads first.
    """

    state: tuple[str, ...]  # `memory` lies [column, location].
    stages: tuple[str, ...]  # The step's other values, and what the backward pass needs of it.
    controls: tuple[str, ...]  # In the order of the heads' linear map. Each has a twin, `raw_NAME`, before activation.
    scratch: tuple[str, ...]  # These are not on the tape.
    padded: tuple[str, ...]  # Their rows run over locations, and are padded to whole vectors.
    resident: tuple[
        str, ...
    ] = ()  # State that is too large for the tape. It is updated in place, in the scratch frame.

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """All of a frame's fields. Each group starts on a cache line, and is a field too: its members end to end."""
        return {
            "memory_state": self.state,
            "resident": self.resident,
            "own_state": ("controller", "controller_cell"),
            "reads": ("read_vector",),  # The state ends here.
            "stages": self.stages,
            "controls": self.controls,
            "raw": tuple(f"raw_{name}" for name in self.controls),
            "layers": ("layer_output", "layer_input"),
            "rest": ("carried", "head_input", "output_input", "logits", "recurrence"),
            "scratch": self.scratch,
        }

    @property
    def names(self) -> tuple[str, ...]:
        return ("state", *self.groups, *(name for members in self.groups.values() for name in members))


class Place(NamedTuple):
    offset: int
    rows: int
    columns: int
    stride: int


class Layout:
    """The frames of one model."""

    def __init__(self, model: Machine) -> None:
        self.kernel, self.hooks, self.shapes = kernel_of(model.memory), model.hooks, model.shapes
        fields, end = self.kernel.FIELDS, 0
        shapes = _controller_shapes(model) | (self.kernel.field_shapes(model.memory) if model.has_memory else {})
        self.places: dict[str, Place] = {}
        for group, members in fields.groups.items():
            start = end = round_up(end, NARROW)
            for name in members:
                rows, columns = shapes.get(name, (0, 0))
                self.places[name] = Place(end, rows, columns, round_up(columns, WIDE if name in fields.padded else 1))
                end += rows * self.places[name].stride
            self.places[group] = Place(start, 1, end - start, end - start)
        self.places |= _gate_places(model, self.places["layer_output"])
        self.state_size, self.scratch_size = self.places["stages"].offset, round_up(end, NARROW)
        self.places["state"] = Place(0, 1, self.state_size, self.state_size)
        self.table = np.array([self.places[name] for name in fields.names], np.int64)

    def room_for(self, edited: Sequence[str]) -> tuple[np.ndarray, int]:
        """The spans of edits at these hook points, and the size of a frame that also saves their unedited values."""
        spans, end = np.zeros((len(edited), 5), np.int64), self.places["scratch"].offset
        for index, hook in enumerate(edited):
            spans[index, [START, LENGTH, SAVED]] = *self.span(hook), end
            end += self.span(hook)[1]
        return spans, round_up(end, 2 * NARROW) + NARROW  # An odd number of cache lines spreads frames over the cache.

    def span(self, hook: str) -> tuple[int, int]:
        """A hook point's offset in a frame, and its length."""
        if hook in self.places:
            place = self.places[hook]
            return place.offset, place.rows * place.stride
        head, _, name = hook.partition("_")
        place, heads = self.places[name], self.shapes[hook][0]
        each = place.stride if len(self.shapes[hook]) > 1 else 1
        skipped = self.shapes.get(f"read_{name}", (0,))[0] if head == "write" else 0
        return place.offset + skipped * each, heads * each

    def unpack(self, hook: str, packed: np.ndarray) -> np.ndarray:
        """A view of spans [..., length] in the hook point's own shape."""
        shape, leading = self.shapes[hook], packed.shape[:-1]
        if len(shape) < 2:
            return packed[..., : math.prod(shape)].reshape(*leading, *shape)
        rows, columns = shape[::-1] if hook == "memory" else shape
        grid = packed.reshape(*leading, rows, packed.shape[-1] // rows)[..., :columns]
        return grid.swapaxes(-1, -2) if hook == "memory" else grid

    def view(self, hook: str, frames: np.ndarray) -> np.ndarray:
        """A hook point's values in frames [..., frame]."""
        offset, length = self.span(hook)
        return self.unpack(hook, frames[..., offset : offset + length])


def _controller_shapes(model: Machine) -> dict[str, tuple[int, int]]:
    network = model.controller
    assert isinstance(network, Layers)
    layers, units, lstm_layers = (
        network.settings.layers,
        network.settings.units,
        len(network.layers) if network.recurrent else 0,
    )
    readers, columns = model.shapes.get("read_vector", (0, 0))
    inputs, outputs = network.layers[-1].get_parameter("weight").shape
    return {
        "controller": (layers, units),
        "controller_cell": (lstm_layers, units),
        "carried": (2 * lstm_layers, units),
        "read_vector": (readers, columns),
        "layer_output": (layers, outputs),
        "layer_input": (layers, inputs + 1),
        "head_input": (1, layers * units + 1),
        "output_input": (1, layers * units + readers * columns + 1),
        "logits": (1, network.outputs),
        "recurrence": (1, 1),
    }


def _gate_places(model: Machine, layer_output: Place) -> dict[str, Place]:
    """An LSTM's gates lie end to end in `layer_output`, in the order in which it declares them."""
    gates = model.controller.hooks
    units = layer_output.rows * layer_output.columns // max(len(gates), 1)
    return {name: Place(layer_output.offset + index * units, 1, units, units) for index, name in enumerate(gates)}


def matrix_tables(model: Machine) -> tuple[np.ndarray, np.ndarray]:
    """Where the matrices lie among the model's parameters, each with its bias as a last row; and where their
    transposes lie in a buffer of their own. Those leave out the rows that meet the task's input and the bias.
    """
    network, offsets, end = model.controller, {}, 0
    assert isinstance(network, Layers)
    for name, parameter in model.named_parameters():
        offsets[name.removeprefix("controller.")], end = end, end + parameter.numel()
    own_state = 2 * network.settings.layers * network.settings.units * network.recurrent
    forward, backward, end = (
        [Place(offsets.get("initial.controller", 0), 1, own_state, own_state)],
        [Place(0, 0, 0, 0)],
        0,
    )
    for name in "output", "heads", *(f"layers.{layer}" for layer in range(len(network.layers))):
        inputs, outputs = network.get_parameter(f"{name}.weight").shape
        forward.append(Place(offsets[f"{name}.weight"], inputs + 1, outputs, outputs))
        needed = inputs - network.inputs * name.startswith("layers")
        backward.append(Place(end, outputs, needed, round_up(needed, NARROW)))
        end += outputs * backward[-1].stride
    return np.array(forward, np.int64), np.array(backward, np.int64)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """Starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + NARROW, np.float32)
    return buffer[-buffer.ctypes.data // 4 % NARROW :][:size].reshape(shape)
