"""The settings that shape a model. This module imports no PyTorch, so that listing or checking settings is quick."""

from collections.abc import Mapping
from typing import Any, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ntm_probe.errors import ProbeError, choose
from ntm_probe.numerals import read_number, read_whole

MAX_LOCATIONS = 65_536


class Group(BaseModel):
    """A group of settings. Each has a default, limits and a meaning."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with some values changed."""
        return self.of(self.model_dump() | dict(changes))

    @classmethod
    def of(cls, changes: Mapping[str, Any]) -> Self:
        """The defaults with some values changed, checked. Values may be text, as typed on a command line."""
        fields = cls.model_fields
        given = {choose("setting", key, fields): value for key, value in changes.items()}
        values = {key: read_setting(key, value, fields[key].annotation) for key, value in given.items()}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            if not fault["loc"]:
                raise ProbeError(str(fault["ctx"]["error"])) from None
            if fault["type"] == "missing":
                raise ProbeError(f"{fault['loc'][0]} has no default, so it must be set") from None
            reason = fault["msg"].replace("Input should", "it should")
            key = str(fault["loc"][0])
            raise ProbeError(f"bad value {given.get(key, fault['input'])!r} for {key}: {reason}") from None


def read_setting(key: str, value: Any, kind: object) -> Any:
    """Lets `1e5` or `100,000` be a whole number, `Random` a choice, and a NumPy number a plain one."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool) and bool not in (kind, *get_args(kind)):  # It would pass as 0 or 1.
        raise ProbeError(f"bad value {value} for {key}: it is not a yes-or-no setting")
    if not isinstance(value, str):
        return value
    if kind not in (int, float, float | None):
        return value.strip() if str in (kind, *get_args(kind)) else value.strip().lower()
    try:
        return read_whole(value) if kind is int else read_number(value)
    except ProbeError as error:
        raise ProbeError(f"bad value {value!r} for {key}: {error}") from None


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
    """From 0, the claimed mechanism, to 1, its rival. Only some scripts have a dial, and each has its own default."""
