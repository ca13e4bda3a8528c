"""The sizes that decide how much memory and time a model takes. Estimates start from them, and need no PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ntm_probe.models.settings import NetworkSettings, ScriptSettings

if TYPE_CHECKING:
    from ntm_probe.models.ntm import NTM

FLOAT = 4  # Bytes.


class Footprint(NamedTuple):
    parameters: int
    units: int  # In all layers.
    heads: int  # Of both kinds.
    locations: int
    columns: int
    offsets: int

    @classmethod
    def of_settings(cls, shape: NetworkSettings | ScriptSettings, parameters: int) -> Footprint:
        if isinstance(shape, ScriptSettings):  # Scripts are about this size.
            shape = NetworkSettings(locations=shape.locations, read_heads=2, write_heads=2)
        heads = shape.read_heads + shape.write_heads
        locations, offsets = shape.locations if heads else 0, 2 * shape.max_shift + 1
        return cls(parameters, shape.layers * shape.units, heads, locations, shape.columns, offsets)

    @classmethod
    def of_model(cls, model: NTM) -> Footprint:
        controller, (locations, columns) = model.controller, model.initial_memory.shape
        parameters = sum(parameter.numel() for parameter in model.parameters())
        (units,) = model.shapes.get("controller", (0,))
        heads, offsets = controller.read_heads + controller.write_heads, 2 * controller.max_shift + 1
        return cls(parameters, units, heads, locations, columns, offsets)

    @property
    def cells(self) -> int:
        return self.locations * self.columns

    @property
    def bytes(self) -> float:
        """Of the loaded model."""
        return 50e3 + FLOAT * (self.parameters + self.cells)

    @property
    def running(self) -> float:
        """The bytes that the kernel works in: its copies of the weights, and two steps of a few episodes."""
        return 2 * self.bytes + 24 * FLOAT * self.traced(with_memory=True)

    @property
    def state(self) -> int:
        """The numbers that one episode hands from step to step."""
        return self.locations * (self.columns + self.heads) + self.heads * self.columns + 2 * self.units

    def traced(self, with_memory: bool = False) -> int:
        """The numbers in one step of a trace."""
        per_head = 4 * self.locations + 3 * self.columns + self.offsets
        return self.heads * per_head + 2 * self.units + self.cells * with_memory

    @property
    def step_seconds(self) -> float:
        """About how long the kernel takes over one step of one episode, on one core."""
        return 1e-6 + 2e-11 * self.parameters + 2.5e-10 * self.heads * self.locations * (self.columns + self.offsets)
