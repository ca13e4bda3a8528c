"""The settings that shape a model. This module imports no PyTorch, so that listing or checking settings is quick."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ntm_probe.errors import ProbeError, choose
from ntm_probe.numerals import read_number, read_whole

MAX_LOCATIONS = 65_536


class Group(BaseModel):
    """A group of settings. Each has a default, limits and a meaning."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with some values changed. Values may be text, as typed on a command line."""
        fields = type(self).model_fields
        given = {choose("setting", key, fields): value for key, value in changes.items()}
        values = {key: read_setting(key, value, fields[key].annotation) for key, value in given.items()}
        try:
            return self.model_validate(self.model_dump() | values)
        except ValidationError as error:
            fault = error.errors()[0]
            if not fault["loc"]:
                raise ProbeError(str(fault["ctx"]["error"])) from None
            reason = fault["msg"].replace("Input should", "it should")
            key = str(fault["loc"][0])
            raise ProbeError(f"bad value {given.get(key, fault['input'])!r} for {key}: {reason}") from None


def read_setting(key: str, value: Any, kind: object) -> Any:
    """Lets `1e5` or `100,000` be a whole number, `Random` a choice, and a NumPy number a plain one."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool) and kind is not bool:  # It would pass as 0 or 1.
        raise ProbeError(f"bad value {value} for {key}: it is not a yes-or-no setting")
    if not isinstance(value, str):
        return value
    if kind not in (int, float):
        return value.strip().lower()
    try:
        return read_whole(value) if kind is int else read_number(value)
    except ProbeError as error:
        raise ProbeError(f"bad value {value!r} for {key}: {error}") from None


class NetworkSettings(Group):
    """A neural controller and its memory. With no heads there is no memory, which gives the LSTM baselines."""

    controller: Literal["lstm", "feedforward"] = "lstm"
    """The kind of controller."""
    layers: int = Field(default=1, ge=1, le=16)
    """Layers in the controller. Each sees the input, the reads and the layer below, and each feeds the heads."""
    units: int = Field(default=100, ge=1, le=4096)
    """Units in each layer."""
    read_heads: int = Field(default=1, ge=0, le=64)
    """Read heads. The key `heads` sets this and write_heads together."""
    write_heads: int = Field(default=1, ge=0, le=64)
    """Write heads."""
    locations: int = Field(default=128, ge=1, le=MAX_LOCATIONS)
    """Rows of memory."""
    columns: int = Field(default=20, ge=1, le=1024)
    """Numbers in each row of memory."""
    max_shift: int = Field(default=1, ge=0, le=1024)
    """The furthest that a head can shift in one step, either way."""
    shift_form: Literal["softmax", "scalar"] = "softmax"
    """A softmax over the offsets, or one number that is shared between the two nearest."""
    initial_memory: Literal["constant", "random", "learned"] = "constant"
    """All rows alike; distinct rows, fixed for each seed; or distinct rows that are trained."""
    memory_deviation: float = Field(default=0.3, gt=0)
    """The standard deviation of a random or learned initial memory, before training."""
    signed_bits: bool = False
    """Show the controller data bits as −1 and 1, and a blank step as 0."""
    number_gain: float = Field(default=1.0, gt=0)
    """A factor on the input channels that are not data bits: flags, the repeat count and priorities."""
    weight_gain: float = Field(default=1.0, ge=0)
    """A factor on the initial (Glorot) weights of the controller's layers."""
    head_gain: float = Field(default=1.0, ge=0)
    """A factor on the initial weights from the controller to the heads."""
    bias_deviation: float = Field(default=0.0, ge=0)
    """The standard deviation of the initial biases of the controller's layers."""
    forget_bias: float = 0.0
    """The initial bias of the LSTM's forget gates."""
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

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if (self.read_heads == 0) != (self.write_heads == 0):
            raise ProbeError("a memory needs both a read head and a write head")
        if self.max_shift > self.locations:
            raise ProbeError(f"max_shift is {self.max_shift}, which is more than the {self.locations} locations")
        return self

    def parameter_count(self, inputs: int, outputs: int) -> int:
        """How many numbers training changes."""
        is_lstm, joined, reads = self.controller == "lstm", self.layers * self.units, self.read_heads * self.columns
        fan_in = self.layers * (inputs + reads + self.units * is_lstm + 1) + joined - self.units
        layers = fan_in * self.units * (4 if is_lstm else 1)
        shift = 1 if self.shift_form == "scalar" else 2 * self.max_shift + 1
        emitted = (self.read_heads + self.write_heads) * (
            self.columns + 3 + shift
        ) + 2 * self.write_heads * self.columns
        memory = self.locations * self.columns * (self.initial_memory == "learned" and self.read_heads > 0)
        return layers + (joined + 1) * emitted + (joined + reads + 1) * outputs + 2 * joined * is_lstm + reads + memory


class ScriptSettings(Group):
    """A scripted controller: a program, which needs no training."""

    locations: int = Field(default=128, ge=8, le=MAX_LOCATIONS)
    """Rows of memory."""
    confidence: float = Field(default=0.8, ge=0, le=1)
    """The share of a shift that goes to the intended offset."""
    sharpness: float = Field(default=3.0, ge=1)
    """The sharpness γ of every head."""
    noise: float = Field(default=0.0, ge=0)
    """The standard deviation of noise on the head parameters."""
    dial: float | None = Field(default=None, ge=0, le=1)
    """From 0, the paper's mechanism, to 1, its rival. Only some scripts have a dial, and each has its own default."""
