"""Where everything lies: each variable in a frame, and each matrix in the flat buffer of parameters.

A frame holds all that one step of one episode computes. It starts with the state, so that a run can be cut at any step,
and a trace or an edit is a span of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused.vectors import NARROW, WIDE
from ntm_probe.models.network import Network
from ntm_probe.models.ntm import NTM
from ntm_probe.models.vocabulary import STAGES

PARAMETERS = ("key", "strength", "gate", "shift", "sharpness", "erase", "add")
OVER_LOCATIONS = ("memory", *STAGES, "row_scale", "cosine", "logarithm", "unerased")  # Their rows are padded.

#: Fields, in groups. Each group starts on a cache line, and is a field too: its members end to end.
GROUPS: dict[str, tuple[str, ...]] = {
    "addressed": ("memory", "weights"),
    "own_state": ("controller", "controller_cell"),
    "reads": ("read_vector",),  # The state ends here.
    "stages": ("content", "gated", "shifted", "row_scale", "cosine", "logarithm"),
    "head_parameters": PARAMETERS,
    "raw": tuple(f"raw_{name}" for name in PARAMETERS),
    "layers": ("layer_output", "layer_input"),
    "rest": ("carried", "head_input", "output_input", "logits", "recurrence"),
    "scratch": ("unerased", "ring"),  # These two are not on the tape.
}
FIELDS = ("state", *GROUPS, *(name for members in GROUPS.values() for name in members))
INITIAL, OUTPUT, HEADS, LAYERS = range(4)  # The rows of a table of matrices. There is one for each layer.


class Place(NamedTuple):
    offset: int
    rows: int
    columns: int
    stride: int


class Layout:
    """The frames of one model."""

    def __init__(self, model: NTM) -> None:
        assert isinstance(model.controller, Network)
        self.shapes, self.readers = model.shapes, model.controller.read_heads
        shapes, end = _field_shapes(model.controller, *model.initial_memory.shape), 0
        self.places: dict[str, Place] = {}
        for group, members in GROUPS.items():
            start = end = round_up(end, NARROW)
            for name in members:
                rows, columns = shapes[name]
                self.places[name] = Place(end, rows, columns, round_up(columns, WIDE if name in OVER_LOCATIONS else 1))
                end += rows * self.places[name].stride
            self.places[group] = Place(start, 1, end - start, end - start)
        self.state_size, self.scratch_size = self.places["stages"].offset, end
        self.places["state"] = Place(0, 1, self.state_size, self.state_size)
        self.table = np.array([self.places[name] for name in FIELDS], np.int64)

    def room_for(self, edited: Sequence[str]) -> tuple[np.ndarray, int]:
        """The spans of edits at these hook points, and the size of a frame that also saves their unedited values."""
        spans, end = np.zeros((len(edited), 3), np.int64), self.places["scratch"].offset
        for index, hook in enumerate(edited):
            spans[index] = *self.span(hook), end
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
        skipped = self.readers if head == "write" and name not in ("erase", "add") else 0
        return place.offset + skipped * each, heads * each

    def unpack(self, hook: str, packed: np.ndarray) -> np.ndarray:
        """A view of spans [..., length] in the hook point's own shape."""
        shape, leading = self.shapes[hook], packed.shape[:-1]
        if len(shape) < 2:
            return packed.reshape(*leading, *shape)
        rows, columns = shape[::-1] if hook == "memory" else shape
        grid = packed.reshape(*leading, rows, packed.shape[-1] // rows)[..., :columns]
        return grid.swapaxes(-1, -2) if hook == "memory" else grid

    def view(self, hook: str, frames: np.ndarray) -> np.ndarray:
        """A hook point's values in frames [..., frame]."""
        offset, length = self.span(hook)
        return self.unpack(hook, frames[..., offset : offset + length])


def _field_shapes(network: Network, locations: int, columns: int) -> dict[str, tuple[int, int]]:
    layers, units, is_lstm = network.settings.layers, network.settings.units, network.recurrent
    readers, writers, offsets = network.read_heads, network.write_heads, 2 * network.max_shift + 1
    heads = readers + writers
    raw = {
        name: (1, heads) if name in ("strength", "gate", "sharpness") else network.emitted[name] for name in PARAMETERS
    }
    return {
        "memory": (columns, locations),
        **dict.fromkeys((*STAGES, "cosine", "logarithm"), (heads, locations)),
        "controller": (layers, units),
        "controller_cell": (layers * is_lstm, units),
        "carried": (2 * layers * is_lstm, units),
        "read_vector": (readers, columns),
        "row_scale": (1, locations),
        **raw,
        "shift": (heads, offsets),
        **{f"raw_{name}": shape for name, shape in raw.items()},
        "layer_output": (layers, units * (4 if is_lstm else 1)),
        "layer_input": (layers, readers * columns + units * (is_lstm + (layers > 1)) + network.inputs + 1),
        "head_input": (1, layers * units + 1),
        "output_input": (1, layers * units + readers * columns + 1),
        "logits": (1, network.outputs),
        "recurrence": (1, 1),
        "unerased": (writers, locations),
        "ring": (1, round_up(locations, WIDE) + offsets),
    }


def matrix_tables(model: NTM) -> tuple[np.ndarray, np.ndarray]:
    """Where the matrices lie among the model's parameters, each with its bias as a last row; and where their
    transposes lie in a buffer of their own. Those leave out the rows that meet the task's input and the bias.
    """
    network, offsets, end = model.controller, {}, 0
    assert isinstance(network, Network)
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
