"""Where the kernels find things. A frame is one flat row with all the values of one episode at one step."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ntm_probe.engines.learner import named_views
from ntm_probe.models.layers import Layers
from ntm_probe.models.machine import Machine
from ntm_probe.models.memories.ntm import NtmMemory
from ntm_probe.models.memory import Memory, NoMemory

ALIGNMENT = 16  # In floats. Triton compiles again for a pointer that is aligned otherwise.
MAX_BLOCK = 16_384  # A program holds a whole memory in its registers.
SATURATED = 80.0  # A sigmoid of this is 1, and its exponential is still finite.


class Matrix(NamedTuple):
    """A `Dense`. Its bias follows its weights among the parameters, and so is their last row."""

    start: int  # Among the parameters.
    sources: Tensor  # Each input's place in the frame; less the frame's size if it is from the step before.
    target: slice  # The outputs' place in the frame.


@dataclass(frozen=True)
class MemoryLayout:
    """What the memory kernels are compiled for: sizes, their blocks, and places in the frame."""

    locations: int
    columns: int
    max_shift: int
    read_heads: int
    heads: int
    scalar_shift: bool
    location_block: int
    column_block: int
    offset_block: int
    frame_size: int
    memory: int  # [column, location]
    weights: int  # [head, location], with the read heads first
    read_vector: int
    key: int  # This and the rest are before activation.
    strength: int
    gate: int
    shift: int
    sharpness: int
    erase: int
    add: int


def has_gpu_kernel(memory: Memory) -> bool:
    return type(memory) in (NtmMemory, NoMemory)


def blocks_of(model: Machine) -> tuple[int, int, int]:
    """The locations, columns and shift offsets, each rounded up to a power of two."""
    sizes = *model.initial_memory.shape, len(model.hooks.axes.get("offset", ()))
    locations, columns, offsets = (1 << max(size - 1, 1).bit_length() for size in sizes)
    return locations, columns, offsets


def memory_fits(model: Machine) -> bool:
    locations, columns, offsets = blocks_of(model)
    return locations * max(columns, offsets) <= MAX_BLOCK


class Layout:
    """The frame of a built-in network, and the matrices that act on it."""

    def __init__(self, model: Machine) -> None:
        network = model.controller
        assert isinstance(network, Layers)
        self.model, self.network, self.device = model, network, model.initial_memory.device
        self.removed = model.held(model.without)
        self.slots, self.frame_size = self._lay_out()

        #: The slots from which the LSTM takes its last state. Without recurrence, they hold the initial one throughout.
        self.carried = {
            name: f"initial_{name}" if "recurrence" in self.removed else name
            for name in ("controller", "controller_cell")
            if network.recurrent
        }
        reads, hidden = self._places("read_vector"), self._places("controller")
        by_layer = hidden.split(network.settings.units)
        self.layers = []
        for layer in range(len(network.layers)):
            own = [self._places(self.carried["controller"]).chunk(len(by_layer))[layer]] if network.recurrent else []
            from_before = [places - self.frame_size for places in (reads, *own)]
            sources = [*from_before, *by_layer[:layer][-1:], self._places("seen")]
            self.layers.append(self._matrix(f"layers.{layer}", sources))
        self.heads, self.output = self._matrix("heads", [hidden]), self._matrix("output", [hidden, reads])
        self.memory = self._memory_layout(model.memory) if isinstance(model.memory, NtmMemory) else None
        self.pinned_places, self.pinned_values = self._pins()

    def _lay_out(self) -> tuple[dict[str, slice], int]:
        network = self.network
        joined = network.settings.layers * network.settings.units
        sizes = {
            "seen": network.inputs,
            **{name: len(part.bias) for name, part in network.named_modules() if hasattr(part, "bias")},
            "controller": joined,
            "controller_cell": joined * network.recurrent,
            "weights": self.model.footprint.numbers(self.model.heads.values()),
            "read_vector": self.model.footprint.numbers(["read_vector"]),
            "memory": self.model.initial_memory.numel(),
        }
        if "recurrence" in self.removed:
            sizes |= {"initial_controller": joined, "initial_controller_cell": joined}
        *starts, end = itertools.accumulate((-(-size // ALIGNMENT) * ALIGNMENT for size in sizes.values()), initial=0)
        return {name: slice(start, start + sizes[name]) for name, start in zip(sizes, starts, strict=True)}, end

    def _places(self, slot: str) -> Tensor:
        return torch.arange(self.slots[slot].start, self.slots[slot].stop)

    def _matrix(self, name: str, sources: list[Tensor]) -> Matrix:
        flat = torch.empty(sum(parameter.numel() for parameter in self.model.parameters()), device="meta")
        start = int(named_views(self.model, flat)[f"controller.{name}.weight"].storage_offset())
        return Matrix(start, torch.cat(sources).to(self.device, torch.int32), self.slots[name])

    def _memory_layout(self, memory: NtmMemory) -> MemoryLayout:
        emitted: dict[str, int] = {}  # The write heads' part of a control follows the read heads'.
        for hook, places in self.network.split_controls(self._places("heads")).items():
            emitted.setdefault(hook.partition("_")[2], int(places.min()))
        return MemoryLayout(
            locations=memory.locations,
            columns=memory.columns,
            max_shift=memory.max_shift,
            read_heads=memory.read_heads,
            heads=memory.read_heads + memory.write_heads,
            scalar_shift=memory.shift_form == "scalar",
            frame_size=self.frame_size,
            **dict(zip(("location_block", "column_block", "offset_block"), blocks_of(self.model), strict=True)),
            **{name: self.slots[name].start for name in ("memory", "weights", "read_vector")} | emitted,
        )

    def _pins(self) -> tuple[Tensor, Tensor]:
        """A head's parameter is held by pinning it, before activation, where that gives the held value."""
        places, values = [torch.empty(0, dtype=torch.long)], [torch.empty(0)]
        emitted = self.network.split_controls(self._places("heads"))
        for hook in (hook for hook in self.removed if hook in emitted):
            held, own = self.removed[hook], emitted[hook]
            if own.shape != held.shape:  # A scalar shift.
                pinned = torch.zeros(own.shape)
            else:
                pinned = SATURATED * (-held if hook.endswith("sharpness") else 2 * held - 1)
            places.append(own.flatten())
            values.append(pinned.flatten())
        return torch.cat(places).to(self.device), torch.cat(values).to(self.device)
