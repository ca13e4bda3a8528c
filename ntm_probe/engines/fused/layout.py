"""Where each variable lies in a frame.

A frame holds all that one step of one episode computes. It starts with the state, so that a run can be cut at any step,
and a trace or an edit is a span of it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused.memories import kernel_of
from ntm_probe.engines.fused.simd.vectors import NARROW, WIDE
from ntm_probe.engines.fused.transcript import INSTRUCTION, Transcript, transcript_of
from ntm_probe.models.layers import Layers
from ntm_probe.models.machine import Machine
from ntm_probe.models.network import Network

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
            "layers": ("layer_output", "layer_input", "values"),
            "rest": ("carried", "head_input", "output_input", "logits", "recurrence", "unseen"),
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
        network = model.controller
        assert isinstance(network, Network)
        self.transcript = None if isinstance(network, Layers) else transcript_of(model)
        self.instructions = self.transcript.instructions if self.transcript else np.zeros(0, INSTRUCTION)
        shapes = _controller_shapes(network, self.transcript) | (
            self.kernel.field_shapes(model.memory) if model.has_memory else {}
        )
        self.places: dict[str, Place] = {}
        for group, members in fields.groups.items():
            start = end = round_up(end, NARROW)
            for name in members:
                rows, columns = shapes.get(name, (0, 0))
                self.places[name] = Place(end, rows, columns, round_up(columns, WIDE if name in fields.padded else 1))
                end += rows * self.places[name].stride
            self.places[group] = Place(start, 1, end - start, end - start)
        self.own_spans = _own_spans(network, self.places)
        self.state_size, self.scratch_size = self.places["stages"].offset, round_up(end, NARROW)
        self.places["state"] = Place(0, 1, self.state_size, self.state_size)
        self.table = np.array([self.places[name] for name in fields.names], np.int64)

    def window(self, start: int, locations: int) -> np.ndarray:
        """A `table` in which the fields have only these locations. The columns of `unseen` count the others."""
        fields, places = self.kernel.FIELDS, dict(self.places)
        places["unseen"] = places["unseen"]._replace(columns=places["memory"].columns - locations)
        for name in fields.padded:
            places[name] = places[name]._replace(offset=places[name].offset + start, columns=locations)
        return np.array([places[name] for name in fields.names], np.int64)

    def room_for(self, edited: Sequence[str]) -> tuple[np.ndarray, int]:
        """The spans of edits at these hook points, and the size of a frame that also saves their unedited values."""
        spans, end = np.zeros((len(edited), 5), np.int64), self.places["scratch"].offset
        for index, hook in enumerate(edited):
            spans[index, [START, LENGTH, SAVED]] = *self.span(hook), end
            end += self.span(hook)[1]
        return spans, odd_lines(end)

    def span(self, hook: str) -> tuple[int, int]:
        """A hook point's offset in a frame, and its length."""
        if hook in self.own_spans:
            return self.own_spans[hook]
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


def _controller_shapes(network: Network, transcript: Transcript | None) -> dict[str, tuple[int, int]]:
    """A user's state lies as a single LSTM layer's does: `controller` first, and the rest in `controller_cell`."""
    readers, columns = network.initial["read_vector"].shape
    if transcript:
        layers, cells, carried = 1, len(network.state_names) - 1, len(network.state_names)
        maps = [matrix.shape for matrix in transcript.matrices]
    else:
        assert isinstance(network, Layers)
        layers = network.settings.layers
        cells, carried = (layers, 2 * layers) if network.recurrent else (0, 0)
        maps = [(len(layer.get_parameter("weight")) + 1, len(layer.get_parameter("bias"))) for layer in network.layers]
    inputs, outputs = np.max([(0, 0), *maps], 0)
    return {
        "controller": (layers, network.units // layers),
        "controller_cell": (cells, network.units // layers),
        "carried": (carried, network.units // layers),
        "read_vector": (readers, columns),
        "layer_output": (len(maps), outputs),
        "layer_input": (len(maps), inputs),
        "values": (1, transcript.values if transcript else 0),
        "head_input": (1, network.units + 1),
        "output_input": (1, network.units + readers * columns + 1),
        "logits": (1, network.outputs),
        "recurrence": (1, 1),
    }


def _own_spans(network: Network, places: dict[str, Place]) -> dict[str, tuple[int, int]]:
    """The parts of the controller's state lie end to end, and so do an LSTM's gates, in the order of declaration."""
    state, gates = places["own_state"], places["layer_output"]
    units = gates.rows * gates.columns // max(len(network.hooks), 1)
    return {
        **{
            name: (state.offset + index * network.units, network.units)
            for index, name in enumerate(network.state_names)
        },
        **{name: (gates.offset + index * units, units) for index, name in enumerate(network.hooks)},
    }


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def odd_lines(size: int) -> int:
    """Room for `size` floats in an odd number of cache lines. Rows that far apart are spread over the whole cache."""
    return round_up(size, NARROW) | NARROW


def aligned_zeros(*shape: int) -> np.ndarray:
    """Starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + NARROW, np.float32)
    return buffer[-buffer.ctypes.data // 4 % NARROW :][:size].reshape(shape)
