"""Hook points: the named values of a step, each of which can be traced and intervened on.

A hook point, a trace variable and a command-line argument share one name. Nothing here imports PyTorch.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

lazy from torch import Tensor

from ntm_probe.errors import ProbeError

type Values = dict[str, Tensor]  # By hook point.
type Hook = Callable[[str, Tensor], Tensor]  # Is shown a named value, and returns the value to go on with.
type Activation = Callable[[Tensor], Tensor]  # A dataclass evaluates its annotations, but not an alias in them.
type Axes = Mapping[str, Sequence[Any]]  # The labels along each dimension.

#: An intervention may not take a value out of its range. A `share` lies from 0 to 1. Along the last axis, the numbers
#: of a `distribution` are shares that sum to 1, and those of a `subdistribution` sum to at most 1.
Range = Literal["any", "share", "distribution", "subdistribution"]


@dataclass(frozen=True)
class HookPoint:
    """The declaration of one hook point.

    >>> HookPoint(("read_head", "location"), "where each read head is", range="distribution", carries=True).is_weighting
    True
    """

    dims: tuple[str, ...]  # After `episode` and `step`.
    meaning: str
    range: Range = "any"
    carries: bool = False  # It is a part of the state that one step hands to the next.
    activation: Activation | None = None  # The controller emits it, as this function of a linear map.
    on_request: bool = False  # It is left out of a trace unless it is asked for.

    @property
    def is_normalised(self) -> bool:
        """Whether its range bounds the sum along its last axis."""
        return self.range in ("distribution", "subdistribution")

    @property
    def is_weighting(self) -> bool:
        """Whether it shares out a weight among the locations."""
        return self.is_normalised and self.dims[-1] == "location"

    @property
    def attrs(self) -> dict[str, str | int]:
        """As the attributes of a trace's variable. netCDF has no booleans."""
        return {"meaning": self.meaning, "dims": " ".join(self.dims), "range": self.range, "carries": int(self.carries)}


INPUT = HookPoint(("input_channel",), "the data bits as 0 and 1, then the other channels")
RECURRENCE = HookPoint((), "the share of its own last state that the controller keeps; normally 1", on_request=True)
LOGITS = HookPoint(("output_channel",), "the output before the sigmoid")
OUTPUT = HookPoint(("output_channel",), "the probability that each output bit is 1", range="share")
WEIGHTINGS = {kind: f"{kind}_weights" for kind in ("read", "write")}  # The hook points of a memory's heads.


class HookPoints(Mapping[str, HookPoint]):
    """All of one model's hook points, in the order of a step, with the `axes` that give them their `shapes`."""

    def __init__(self, points: Mapping[str, HookPoint], axes: Axes) -> None:
        for name, point in points.items():
            for dim in set(point.dims) - axes.keys():
                raise ProbeError(f"{name} has the dimension {dim!r}, which is not one of the `axes`: {', '.join(axes)}")
        shapes = {name: tuple(len(axes[dim]) for dim in point.dims) for name, point in points.items()}
        self.shapes = {name: shape for name, shape in shapes.items() if 0 not in shape}
        self.axes, self._points = axes, {name: points[name] for name in self.shapes}

    def __getitem__(self, name: str) -> HookPoint:
        return self._points[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._points)

    def __len__(self) -> int:
        return len(self._points)

    def __repr__(self) -> str:
        return "\n".join(f"{name} [{', '.join(point.dims)}]: {point.meaning}" for name, point in self.items())

    def axis_attrs(self, dim: str) -> dict[str, int]:
        """The attributes of a trace's coordinate. A dimension over which weight is shared out states its whole size."""
        is_shared = any(point.is_normalised and point.dims[-1] == dim for point in self.values())
        return {"size": len(self.axes[dim])} if is_shared else {}

    @property
    def state(self) -> list[str]:
        """Those that one step hands to the next."""
        return [name for name, point in self.items() if point.carries]

    @property
    def writes_first(self) -> bool:
        """Whether a step reads the memory after its own write."""
        return writes_first(self)

    @property
    def traced(self) -> list[str]:
        """Those that a trace holds by default."""
        return [name for name, point in self.items() if not point.on_request]


def writes_first(names: Iterable[str]) -> bool:
    """Whether hook points, in the order of a step, have the write before the read."""
    return [name for name in names if name in ("memory", "read_vector")] == ["memory", "read_vector"]


def heads_among(names: Container[Any]) -> dict[str, str]:
    """For "read" and "write", the hook point of those heads' weightings, if a model or a trace has it.

    A memory has heads if it has `read_weights` or `write_weights` [head, location]. Not all have.
    """
    return {kind: name for kind, name in WEIGHTINGS.items() if name in names}


def no_hook(name: str, value: Tensor) -> Tensor:
    return value


def tanh(raw: Tensor) -> Tensor:
    return raw.tanh()


def sigmoid(raw: Tensor) -> Tensor:
    return raw.sigmoid()


def softmax(raw: Tensor) -> Tensor:
    return raw.softmax(-1)


def softplus(raw: Tensor) -> Tensor:
    return raw.logaddexp(raw.new_zeros(()))


def oneplus(raw: Tensor) -> Tensor:
    return 1 + softplus(raw)
