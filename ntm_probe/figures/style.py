"""The one style of every figure. It needs no display, and leaves the user's own matplotlib settings as they are.

    @styled()
    def plot_cost(table):
        figure = new_figure(6, 3)
        seaborn.stripplot(table, x="name", y="cost", hue="name", palette=colours(table["name"]), ax=figure.subplots())
        return figure

No text is read as mathematics, so a name such as `$x$` needs no escaping. Write γ and ², not `$\\gamma^2$`.
"""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
import seaborn
from matplotlib import font_manager, ticker
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from ntm_probe.errors import ProbeError
from ntm_probe.files import check_replaceable, replace_file
from ntm_probe.resources import check_disk

FORMATS = ("png", "svg", "pdf")
MOST_WIDTH = 8.4  # Inches. Shrunk to a page of A4 or a narrow window, its 8-point text can still be read.

PALETTE = tuple(seaborn.color_palette("colorblind").as_hex())
BLUE, ORANGE, GREEN, RED, PURPLE = PALETTE[:5]
INK, GREY, FAINT = "#262626", "#949494", "#e6e6e6"
MODEL_COLOURS = {"ntm-lstm": BLUE, "ntm-ff": GREEN, "lstm": RED, "lstm-matched": PURPLE, "bayes": INK}
MODEL_COLOURS |= {"dnc-lstm": ORANGE, "dnc-ff": PALETTE[5]}
HEAD_COLOURS = {"read": BLUE, "write": RED}
VERDICT_COLOURS = {"supported": GREEN, "refuted": RED, "inconclusive": GREY}
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"  # Colour maps for amounts, and for values on both sides of 0.

#: The axis label of each measure, with its unit.
LABELS = {
    "cost": "cost (bits per sequence)",
    "excess_cost": "cost above Bayes (bits per sequence)",
    "wrong_bits": "wrong bits (per sequence)",
    "exact": "exact episodes (share)",
    "first_error": "first error (output step)",
    "slips": "slips (vectors per sequence)",
    "sequences": "training (sequences)",
    "solved_at": "time to solve (sequences)",
}

_WIDE_FONTS = ("Noto Sans CJK KR", "Noto Sans CJK JP", "NanumGothic", "Malgun Gothic", "Arial Unicode MS")
_shared_colours: ContextVar[Mapping[str, str]] = ContextVar("shared_colours", default=MODEL_COLOURS)


@cache
def _settings() -> dict[str, Any]:
    installed = set(font_manager.get_font_names())
    return {
        **seaborn.axes_style("ticks"),
        "font.family": ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed), "sans-serif"],
        "font.size": 9,
        "text.parse_math": False,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.linewidth": 0.8,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=PALETTE),
        **{f"{axis}tick.labelsize": 8 for axis in "xy"},
        **{f"{axis}tick.major.size": 3 for axis in "xy"},
        **{f"{axis}tick.minor.size": 1.5 for axis in "xy"},
        "figure.titlesize": 11,
        "legend.fontsize": 8,
        "legend.frameon": False,
        "patch.force_edgecolor": False,  # A white edge would hide a bar as thin as one location.
        "grid.color": FAINT,
        "lines.linewidth": 1.4,
        "lines.markersize": 4,
        "image.cmap": SEQUENTIAL,
        "savefig.dpi": 200,
        "svg.fonttype": "none",  # Text stays text: it can be edited, and a browser finds a font for any script.
        "svg.hashsalt": "ntm_probe",  # The same figure gives the same file.
        "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    }


@contextmanager
def styled() -> Iterator[None]:
    """Applies the style for a `with` block, or for a function that it decorates."""
    with matplotlib.style.context(["default", _settings()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from")  # Otherwise once per letter and per drawing.
        yield


class _PlainLogFormatter(ticker.LogFormatter):
    """Labels the ticks that matplotlib would, as plain numbers."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.fix_minus(f"{x:,.10g}") if x == 0 or super().__call__(x, pos) else ""


class StyledFigure(Figure):
    """A figure that keeps the style wherever it is drawn, since matplotlib makes tick labels only then."""

    def draw(self, renderer: Any) -> None:
        self._use_plain_numbers()
        with styled():
            super().draw(renderer)

    @contextmanager
    def laid_out(self) -> Iterator[None]:
        """Within it, the layout is done. `savefig` would otherwise draw the whole figure twice, once just for that."""
        engine = self.get_layout_engine()
        if engine is not None:
            self._use_plain_numbers()
            engine.execute(self)
        self.set_layout_engine(None)
        try:
            yield
        finally:
            self.set_layout_engine(engine)

    def _use_plain_numbers(self) -> None:
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
                axis.set_major_formatter(_PlainLogFormatter())
            if isinstance(axis.get_minor_formatter(), ticker.LogFormatterMathtext):
                axis.set_minor_formatter(_PlainLogFormatter())

    def _repr_png_(self) -> bytes:
        return to_bytes(self, "png", dpi=110)


def new_figure(width: float = 7.0, height: float = 3.5) -> Figure:
    """An empty figure of that size in inches, with constrained layout. Pyplot does not know of it: pass `ax=`."""
    with styled():
        figure = StyledFigure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each model or recording. The standard models always have their own.

    >>> colours(["mine", "ntm-lstm"]) == {"mine": ORANGE, "ntm-lstm": BLUE}
    True
    """
    names, known = list(dict.fromkeys(names)), _shared_colours.get()
    taken = {known[name] for name in names if name in known}
    unused = [colour for colour in PALETTE if colour not in taken] or list(PALETTE)
    free = cycle(sorted(unused, key=lambda colour: colour == ORANGE and RED in taken))  # As thin lines they look alike.
    return {name: known.get(name) or next(free) for name in names}


@contextmanager
def sharing_colours(series: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Within this block each series has one colour, whichever others a figure shows beside it.

    `series` gives that of each recording, which takes its colour: in a grid, cells with one level of the first setting.
    """
    shared = colours(series.values())
    shared |= {name: shared[own] for name, own in series.items()}
    token = _shared_colours.set(MODEL_COLOURS | shared)
    try:
        yield shared
    finally:
        _shared_colours.reset(token)


def check_figure_path(path: str | Path, formats: Iterable[str] = FORMATS) -> Path:
    """The path, if a file of one of these formats can be written there. Call this before the work."""
    path, endings = Path(path).expanduser(), [f".{format}" for format in formats]
    if path.suffix.lower() not in endings:
        raise ProbeError(f"cannot tell what to write to {str(path)!r}; end its name with one of: {', '.join(endings)}")
    check_replaceable(path)
    check_disk(path.parent, 1e6, "make room, or write elsewhere")  # A usual figure or page.
    return path


def to_bytes(figure: Figure, format: str, **options: Any) -> bytes:
    """The figure as the contents of a file, with no date in it."""
    buffer, undated = io.BytesIO(), {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with styled(), figure.laid_out() if isinstance(figure, StyledFigure) else nullcontext():
        figure.savefig(buffer, format=format, metadata=undated.get(format), **options)
    return buffer.getvalue()


def save(figure: Figure, path: str | Path) -> Path:
    """Saves as PNG, SVG or PDF, by the path's ending. It makes the folder, and draws before it opens the file."""
    path = check_figure_path(path)
    contents = to_bytes(figure, path.suffix.lower().removeprefix("."))
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, contents)
    return path
