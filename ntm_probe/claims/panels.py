"""What the figure of a claim shows, as data. A panel names some of the measurements, and `figures` draws it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

AGREEMENT = "agreement (1 exact, 0 chance)"


@dataclass(frozen=True)
class Dots:
    """A row for each measurement, with a dot for each seed. One with a dimension has a row for each of its labels."""

    variables: Mapping[str, str]  # The text beside each. A label takes the place of `{}`.
    unit: str = AGREEMENT
    title: str = ""
    expected: Mapping[str, float] = field(default_factory=dict)  # By the text of a row: a value to mark in it.


@dataclass(frozen=True)
class Lines:
    """A line for each seed, along the measurement's last dimension. Another dimension is told apart by colour."""

    variable: str
    x: str
    y: str = AGREEMENT
    title: str = ""
    split: str = ""  # A dimension with a panel for each label, which takes the place of `{}` in the title.
    bar: float | None = None  # A value to mark with a dashed line.

    @property
    def variables(self) -> Collection[str]:
        return [self.variable]


@dataclass(frozen=True)
class Heatmap:
    """A share [y, x] in the first solved seed."""

    variable: str
    x: str
    y: str
    title: str = ""

    @property
    def variables(self) -> Collection[str]:
        return [self.variable]


@dataclass(frozen=True)
class Scatter:
    """One measurement against another of the same shape, in the first solved seed."""

    variables: tuple[str, str]
    title: str = ""


Panel = Dots | Lines | Heatmap | Scatter
