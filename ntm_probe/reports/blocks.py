"""The parts that a report is made of. `assets/report/blocks.html` has a macro for each, named by its `kind`."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd
from matplotlib.figure import Figure

from ntm_probe.figures.style import to_bytes
from ntm_probe.reports import export
from ntm_probe.reports.page import Page

PIXELS_PER_INCH = 104  # A figure's 9-point text then matches that of the tables.
MOST_KEYS = 4
LONGEST_LINE, LONGEST_WORD = 22, 40  # Letters in a cell that does not wrap, and in a word that does not.
RASTER_DPI = 150  # For the parts of an SVG that are pictures.


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    text: str
    lead: str = ""  # Set in bold before it.
    verdict: str = ""
    aside: str = ""  # Set in grey after it.


@dataclass(frozen=True)
class Judgement:
    """A claim, and a line for each verdict on it."""

    kind: ClassVar = "judgement"
    statement: str
    where: str  # Who makes the claim, if that is known.
    lines: Sequence[Text]


@dataclass(frozen=True)
class Findings:
    """What a section shows, in words, set off at its head."""

    kind: ClassVar = "findings"
    lines: Sequence[Text | Judgement]


@dataclass(frozen=True)
class Notes:
    kind: ClassVar = "notes"
    sentences: Sequence[str]


@dataclass(frozen=True)
class Command:
    kind: ClassVar = "command"
    text: str


@dataclass(frozen=True)
class Embedded:
    kind: ClassVar = "embedded"
    page: Page


class Code:
    """A program, which can be saved."""

    kind = "code"

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        self.file = _data_address("text/x-python;charset=utf-8", source.encode())


class Picture:
    """A figure, which the page holds once, as SVG."""

    kind = "picture"

    def __init__(self, name: str, figure: Figure, caption: str) -> None:
        self.name, self.caption = name, caption
        self.width, self.height = (round(inches * PIXELS_PER_INCH) for inches in figure.get_size_inches())
        self.svg = _data_address("image/svg+xml", to_bytes(figure, "svg", dpi=RASTER_DPI))


class Table:
    """The `shown` columns of a table, by default all. The LaTeX has those; the CSV has every column and digit."""

    kind = "table"

    def __init__(self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame | None = None) -> None:
        shown = table if shown is None else shown
        self.name, self.caption = name, caption
        self.header, self.rows = [str(name) for name in shown.columns], export.cell_texts(shown)
        self.is_numeric = [export.is_numeric(column) for _, column in shown.items()]
        self.keys = _key_columns(shown)
        self.csv = _data_address("text/csv;charset=utf-8", export.to_csv(table).encode())
        self.latex = _data_address("text/x-tex;charset=utf-8", export.to_latex(shown).encode())

    def style_of(self, column: int, text: str) -> str:
        """The CSS class of a cell. Long text wraps between words, and a word as long as a path wraps anywhere."""
        if self.is_numeric[column]:
            return "number"
        if any(len(word) > LONGEST_WORD for word in text.split()):
            return "path"
        return "prose" if len(text) > LONGEST_LINE else ""


@dataclass(frozen=True)
class Fold:
    """Blocks that are hidden until the reader opens them."""

    kind: ClassVar = "fold"
    title: str
    blocks: Iterable[Block]
    verdict: str = ""
    is_open: bool = False


@dataclass(frozen=True)
class Section:
    kind: ClassVar = "section"
    title: str
    blocks: list[Block] = field(default_factory=list)
    anchor: str = ""  # With one, the section is in the contents.


Block = Text | Judgement | Findings | Notes | Command | Embedded | Code | Picture | Table | Fold | Section


def _key_columns(table: pd.DataFrame) -> int:
    """How many of the first columns tell the rows apart. Each part of a table that is too wide repeats them."""
    texts = table.iloc[:, :MOST_KEYS].astype(str)
    return next((count for count in range(1, MOST_KEYS) if not texts.iloc[:, :count].duplicated().any()), MOST_KEYS)


def _data_address(media_type: str, contents: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(contents).decode()}"
