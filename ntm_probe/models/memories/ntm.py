"""The Neural Turing Machine's memory: the paper's equations, and then their hook points and mechanisms.

Shapes: memory [..., location, column]; weightings [..., head, location]; keys, erases and adds [..., head, column];
shifts [..., head, offset]; strengths, gates and sharpnesses [..., head].
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator
lazy from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.models.hooks import (
    Axes,
    Hook,
    HookPoint,
    HookPoints,
    Values,
    no_hook,
    oneplus,
    sigmoid,
    softmax,
    softplus,
    tanh,
)
from ntm_probe.models.memory import Memory, Removal
from ntm_probe.registry import register

NORM_FLOOR = 1e-8  # Keeps the cosine of a zero row or key at 0.
WEIGHT_FLOOR = 1e-12  # Keeps the logarithm of a zero weight finite.
HEADS = ("read", "write")


def match_content(memory: Tensor, key: Tensor, strength: Tensor) -> Tensor:
    """Eq. 5 and 6: weight each location by how closely its row points along the key."""
    key_norm = (key.square().sum(-1) + NORM_FLOOR).sqrt()
    row_norm = (memory.square().sum(-1) + NORM_FLOOR).sqrt()
    cosine = key @ memory.mT / (key_norm[..., None] * row_norm[..., None, :])
    return (strength[..., None] * cosine).softmax(-1)


def interpolate(content: Tensor, previous: Tensor, gate: Tensor) -> Tensor:
    """Eq. 7: a gate of 1 takes the content weighting, and a gate of 0 keeps the last step's."""
    return gate[..., None] * content + (1 - gate[..., None]) * previous


def rotate(gated: Tensor, shift: Tensor) -> Tensor:
    """Eq. 8: offsets run from −max_shift to max_shift, and +1 moves the head to the next higher location.

    >>> import torch
    >>> rotate(torch.tensor([0.0, 0.0, 0.0, 1.0]), shift=torch.tensor([0.0, 0.25, 0.75]))
    tensor([0.7500, 0.0000, 0.0000, 0.2500])
    """
    max_shift = shift.shape[-1] // 2
    moved = [share[..., None] * gated.roll(index - max_shift, -1) for index, share in enumerate(shift.unbind(-1))]
    return sum(moved[1:], start=moved[0])


def sharpen(shifted: Tensor, sharpness: Tensor) -> Tensor:
    """Eq. 9: raise to a power and normalise, written as a softmax, which cannot give NaN."""
    return (sharpness[..., None] * (shifted + WEIGHT_FLOOR).log()).softmax(-1)


def address(
    memory: Tensor,
    previous: Tensor,
    key: Tensor,
    strength: Tensor,
    gate: Tensor,
    shift: Tensor,
    sharpness: Tensor,
    hook: Hook = no_hook,
) -> Tensor:
    """The paper's Figure 2: from the last weighting to the new one, showing `hook` each of the four stages."""
    content = hook("content", match_content(memory, key, strength))
    gated = hook("gated", interpolate(content, previous, gate))
    shifted = hook("shifted", rotate(gated, shift))
    return hook("weights", sharpen(shifted, sharpness))


def read(memory: Tensor, weights: Tensor) -> Tensor:
    """Eq. 2: each head's weighted mean of the rows."""
    return weights @ memory


def write(memory: Tensor, weights: Tensor, erase: Tensor, add: Tensor) -> Tensor:
    """Eq. 3 and 4: all heads erase, then all heads add, so their order does not matter."""
    for head_weights, head_erase in zip(weights.unbind(-2), erase.unbind(-2), strict=True):
        memory = memory * (1 - head_weights[..., None] * head_erase[..., None, :])
    return memory + weights.mT @ add


def spread_shift(amount: Tensor, max_shift: int) -> Tensor:
    """The paper's scalar shift, shared between the two nearest offsets.

    >>> import torch
    >>> spread_shift(torch.tensor(0.75), max_shift=1)
    tensor([0.0000, 0.2500, 0.7500])
    """
    offsets = amount.new_ones(2 * max_shift + 1).cumsum(0) - (max_shift + 1)
    return (1 - (amount[..., None] - offsets).abs()).relu()


def for_each_head(**points: HookPoint) -> dict[str, HookPoint]:
    """Each hook point twice: as `read_NAME` for the read heads, and as `write_NAME` for the write heads."""
    return {
        f"{head}_{name}": replace(point, dims=(f"{head}_head", *point.dims))
        for name, point in points.items()
        for head in HEADS
    }


ADDRESSING_CONTROLS = {
    "key": HookPoint(("column",), "the key k", activation=tanh),
    "strength": HookPoint((), "the key strength β", activation=softplus),
    "gate": HookPoint((), "the gate g: 1 goes by content, and 0 keeps its place", range="share", activation=sigmoid),
    "shift": HookPoint(("offset",), "the distribution s over offsets", range="distribution", activation=softmax),
    "sharpness": HookPoint((), "the sharpness γ", activation=oneplus),
}
STAGES = {
    "content": HookPoint(("location",), "the weighting by content (Eq. 5)", range="distribution"),
    "gated": HookPoint(("location",), "the weighting after the gate (Eq. 7)", range="distribution"),
    "shifted": HookPoint(("location",), "the weighting after the shift (Eq. 8)", range="distribution"),
    "weights": HookPoint(("location",), "the weighting that is used (Eq. 9)", range="distribution", carries=True),
}


@register
class NtmMemory(Memory):
    """Heads find their place by content, or by a shift from where they were. They then read, or erase and add."""

    name = "ntm"
    hooks = {
        **for_each_head(**ADDRESSING_CONTROLS),
        "write_erase": HookPoint(("write_head", "column"), "the erase vector e", activation=sigmoid),
        "write_add": HookPoint(("write_head", "column"), "the add vector a", activation=tanh),
        **for_each_head(**STAGES),
        **Memory.hooks,
    }
    mechanism_words = {
        "shift": "shifting",
        "sharpen": "sharpening",
        "content": "content look-up",
        "previous": "the last weighting",
        "location": "location addressing",
        "erase": "erasing",
    }
    general_recipe = {
        "read_gate_bias": -2,  # Heads start by keeping their place, so shifts get a gradient.
        "write_gate_bias": -3,
        "read_strength_bias": 4,  # A read that does go by content is sharp.
        "sharpness_bias": 1,  # Or the weightings blur before they have learned to move.
        "erase_bias": 2,  # A write replaces its row. With 0, some seeds never learn a queue.
    }

    read_heads: int = Field(default=1, ge=0, le=64)
    """Read heads. The key `heads` sets this and write_heads together."""
    write_heads: int = Field(default=1, ge=0, le=64)
    """Write heads."""
    max_shift: int = Field(default=1, ge=0, le=1024)
    """The furthest that a head can shift in one step, either way."""
    shift_form: Literal["softmax", "scalar"] = "softmax"
    """A softmax over the offsets, or one number that is shared between the two nearest."""
    read_gate_bias: float = 0.0
    """The initial bias of the read gates. Below 0, heads start by keeping their place; above, by content."""
    write_gate_bias: float = 0.0
    """The initial bias of the write gates."""
    read_strength_bias: float = 0.0
    """The initial bias of the read heads' key strength."""
    write_strength_bias: float = 0.0
    """The initial bias of the write heads' key strength."""
    sharpness_bias: float = 0.0
    """The initial bias of every head's sharpness."""
    erase_bias: float = 0.0
    """The initial bias of the erase vectors."""
    reads_after_write: bool = False
    """Read heads address and read the memory after the step's write. The fused kernels do not run this order."""

    def step(self, controls: Values, state: Values, hook: Hook) -> Tensor:
        def weights_of(head: str, memory: Tensor) -> Tensor:
            own = {name: controls[f"{head}_{name}"] for name in ADDRESSING_CONTROLS}
            previous = state[f"{head}_weights"]
            return address(memory, previous, **own, hook=lambda stage, value: hook(f"{head}_{stage}", value))

        def written(memory: Tensor) -> Tensor:
            weights = weights_of("write", memory)
            return hook("memory", write(memory, weights, controls["write_erase"], controls["write_add"]))

        memory = written(state["memory"]) if self.reads_after_write else state["memory"]
        reads = hook("read_vector", read(memory, weights_of("read", memory)))
        if not self.reads_after_write:
            written(memory)
        return reads

    def initial_state(self, rows: Tensor) -> Values:
        """Every head starts on location 0."""
        state = super().initial_state(rows)
        for head in HEADS:
            state[f"{head}_weights"][:, 0] = 1
        return state

    def axes(self) -> Axes:
        heads = {"read_head": range(self.read_heads), "write_head": range(self.write_heads)}
        return {**super().axes(), **heads, "offset": range(-self.max_shift, self.max_shift + 1)}

    def hook_points(self) -> HookPoints:
        points = dict(self.hooks)
        if self.shift_form == "scalar":
            points |= for_each_head(shift=replace(ADDRESSING_CONTROLS["shift"], activation=self._scalar_shift))
        if self.reads_after_write:
            for name in (*(f"read_{stage}" for stage in STAGES), "read_vector"):
                points[name] = points.pop(name)  # To the end of the step.
        return HookPoints(points, self.axes())

    def removals(self) -> Mapping[str, Removal]:
        """Each way of addressing can be removed from all heads, or as `read-NAME` and `write-NAME` from one kind."""
        stay = tuple(float(offset == 0) for offset in self.axes()["offset"])
        addressing: dict[str, Removal] = {
            "shift": {"shift": stay},
            "sharpen": {"sharpness": 1.0},
            "content": {"gate": 0.0},
            "previous": {"gate": 1.0},
            "location": {"shift": stay, "gate": 1.0},
        }

        def on_heads(mechanism: str, *heads: str) -> Removal:
            return {f"{head}_{name}": value for name, value in addressing[mechanism].items() for head in heads}

        return {
            **{mechanism: on_heads(mechanism, *HEADS) for mechanism in addressing},
            "erase": {"write_erase": 0.0},
            **{f"{head}-{mechanism}": on_heads(mechanism, head) for mechanism in addressing for head in HEADS},
        }

    def raw_shapes(self) -> dict[str, tuple[int, ...]]:
        scalar = {"read_shift": (self.read_heads, 1), "write_shift": (self.write_heads, 1)}
        return super().raw_shapes() | (scalar if self.shift_form == "scalar" else {})

    def biases(self) -> Mapping[str, float]:
        return {
            "read_gate": self.read_gate_bias,
            "write_gate": self.write_gate_bias,
            "read_strength": self.read_strength_bias,
            "write_strength": self.write_strength_bias,
            "read_sharpness": self.sharpness_bias,
            "write_sharpness": self.sharpness_bias,
            "write_erase": self.erase_bias,
        }

    def _scalar_shift(self, raw: Tensor) -> Tensor:
        return spread_shift(self.max_shift * raw[..., 0].tanh(), self.max_shift)

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if not (self.read_heads and self.write_heads):
            raise ProbeError("an NTM needs at least 1 head of each kind; lstm and lstm-matched have no memory")
        if self.max_shift > self.locations:
            raise ProbeError(f"max_shift is {self.max_shift}, which is more than the {self.locations} locations")
        return self
