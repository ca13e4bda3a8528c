"""One episode, drawn as the paper's Figure 6: what went in and out, what was added and read, and where."""

import textwrap
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure

from ntm_probe.figures import style
from ntm_probe.figures.framing import Traces, frame, phase_spans, score_line, wrong_bits

MOST_COLUMNS = 4  # More runs than this are drawn in brief, in several bands.
INCHES_PER_TICK = 0.2
FINEST_CELLS = 180  # To the inch.
TITLES = {
    "input": "Inputs",
    "target": "Targets",
    "output": "Outputs",
    "controller": "Controller",
    "write_add": "Adds",
    "read_vector": "Reads",
    "write_weights": "Write weighting",
    "read_weights": "Read weighting",
}
#: Ink for 0 to 1, and purple for what lies below 0, such as a priority.
SIGNED_INK = LinearSegmentedColormap.from_list("signed ink", [style.PURPLE, "white", style.INK])


class Panel(NamedTuple):
    run: xr.Dataset
    variable: str
    head: int | None = None  # A weighting has a panel for each head. Other variables stack their heads.
    heading: str = ""


Grid = list[list[Panel | None]]


@style.styled()
def plot_episode(traces: Traces, episode: int | None = None, *, title: str = "", crop: bool = True) -> Figure:
    """Draws one episode of a trace from `ntm_probe.run`, or of several named traces side by side.

    `episode` is a label, and by default the lowest.

    >>> import ntm_probe
    >>> from ntm_probe.training.settings import resolve
    >>> task = ntm_probe.get_task("copy")
    >>> trace = ntm_probe.run(resolve(task).build(0), task.sample(1, length=5), engine="torch")
    >>> plot_episode(trace).axes[0].get_title("left")
    'Inputs'
    """
    runs = frame(traces, episode, crop)
    grid = _as_in_the_paper(*runs.values()) if len(runs) == 1 else _side_by_side(runs)
    heights = [max(_height(panel, len(runs)) for panel in row if panel) for row in grid]
    columns, steps = len(grid[0]), max(run.sizes["step"] for run in runs.values())
    width = min(columns * (3.3 if steps <= 100 else 4.5), 9.4 if columns < 3 else 11) if columns > 1 else 6.2
    figure = style.new_figure(width + 0.6, sum(heights) + 0.3 * len(grid) + 0.9)
    figure.subplots(len(grid), columns, height_ratios=heights)
    scales = _scales(list(runs.values()))

    for place, axes in enumerate(figure.axes):
        row, column = divmod(place, columns)
        panel = grid[row][column]
        if panel is None:
            axes.remove()
            continue
        _draw(axes, panel, scales[panel.variable], heights[row])
        below = grid[row + 1][column] if row + 1 < len(grid) else None
        is_last = below is None or bool(below.heading)
        axes.set_xlabel("step" if is_last else "")
        axes.tick_params(labelbottom=is_last)
        if column:
            axes.set_ylabel("")
        if not any(grid[row][column + 1 :]) and not panel.head:
            _add_colour_bar(axes, panel, scales[panel.variable])
    figure.align_ylabels()
    title = title or (next(iter(runs)) if len(runs) == 1 else "")
    if title:
        letters = int(11 * figure.get_figwidth())  # matplotlib's own wrapping would read `$x$` as mathematics.
        figure.suptitle(textwrap.fill(title, letters), x=0.01, ha="left")
    return figure


def _panels(run: xr.Dataset, *variables: str) -> list[Panel]:
    return [
        Panel(run, name, head)
        for name in variables
        if name in run
        for head in (range(run[name].shape[1]) if name.endswith("_weights") else [None])
    ]


def _as_in_the_paper(run: xr.Dataset) -> Grid:
    if "read_weights" not in run and "write_weights" not in run:
        return [[panel] for panel in _panels(run, *TITLES)]
    pairs = [("input" if "input" in run else "target", "output"), ("write_add", "read_vector")]
    pairs.append(("write_weights", "read_weights"))
    return [list(row) for left, right in pairs for row in zip_longest(_panels(run, left), _panels(run, right))]


def _side_by_side(runs: dict[str, xr.Dataset]) -> Grid:
    """A column for each run, with like panels in one row."""
    is_brief, names = len(runs) > MOST_COLUMNS, list(runs)
    variables = ["output", "write_weights", "read_weights"] if is_brief else [*TITLES]
    if all("location" in run.dims for run in runs.values()):
        variables = [name for name in variables if name not in ("controller", "target")]
    grid: Grid = []
    for start in range(0, len(names), MOST_COLUMNS):
        band, top = names[start : start + MOST_COLUMNS], len(grid)
        for variable in variables:
            columns = [_panels(runs[name], variable) for name in band]
            columns += [[]] * (min(len(names), MOST_COLUMNS) - len(band))
            grid += [list(row) for row in zip_longest(*columns)]
        for column, name in enumerate(band):
            row, panel = next((row, panel) for row in grid[top:] if (panel := row[column]))
            row[column] = panel._replace(heading=name)
    return grid


def _height(panel: Panel, runs: int) -> float:
    """In inches."""
    shape = panel.run[panel.variable].shape
    if panel.variable.endswith("_weights"):
        return max(0.7, (2.1 if runs == 1 else 1.4 if runs <= MOST_COLUMNS else 0.8) / shape[1] ** 0.6)
    if len(shape) == 3:
        return 0.9 * shape[1] ** 0.4
    return 1.6 if panel.variable == "controller" else 0.65


def _scales(runs: list[xr.Dataset]) -> dict[str, ScalarMappable]:
    """Each variable's colours, which all runs share. Adds and reads share theirs too, so that they can be matched."""

    def reach(name: str) -> float:
        sizes = [np.abs(run[name].values) for run in runs if name in run]
        return max([1.0, *(size[np.isfinite(size)].max(initial=0) for size in sizes)])

    def balanced(limit: float) -> ScalarMappable:
        return ScalarMappable(Normalize(-limit, limit), colormaps["coolwarm"])

    # A location that is added to again and again can give reads so large that they would wash out all else.
    vectors = balanced(float(np.clip(reach("read_vector"), reach("write_add"), 3 * reach("write_add"))))

    bits = ScalarMappable(Normalize(0, 1), LinearSegmentedColormap.from_list("ink", ["white", style.INK]))
    if any((run["input"] < 0).any() for run in runs if "input" in run):
        bits = ScalarMappable(Normalize(-1, 1), SIGNED_INK)
    return {
        **dict.fromkeys(["input", "target", "output"], bits),
        "controller": balanced(reach("controller")),
        **dict.fromkeys(["write_add", "read_vector"], vectors),
        # A square root keeps a blurred head in sight.
        **dict.fromkeys(["write_weights", "read_weights"], ScalarMappable(PowerNorm(0.5, 0, 1), colormaps["Blues"])),
    }


def _draw(axes: Axes, panel: Panel, scale: ScalarMappable, height: float) -> None:
    run, variable, title = panel.run, panel.variable, TITLES[panel.variable]
    values = run[variable].values if panel.head is None else run[variable].values[:, panel.head]
    image = values.reshape(len(values), -1).T
    if variable in ("target", "output"):  # What is not scored is free to be anything, and would only distract.
        image = np.where(run["scored"].values, image, np.nan)
        axes.set_facecolor("#f0f0f0")
    is_fine = len(image) > FINEST_CELLS * height or len(values) > FINEST_CELLS * 3  # Unsmoothed, some would be lost.
    colouring: dict[str, Any] = {"cmap": scale.cmap, "norm": scale.norm}
    steps = run["step"].values
    extent = steps[0] - 0.5, steps[-1] + 0.5, -0.5, len(image) - 0.5
    interpolation = "antialiased" if is_fine else "none"
    axes.imshow(image, aspect="auto", origin="lower", extent=extent, interpolation=interpolation, **colouring)
    axes.set_autoscale_on(False)
    if panel.head is not None:  # Room at the edges, or the frame would hide a head that waits on location 0.
        axes.set(ylim=(-0.5 - len(image) // 50, len(image) - 0.5 + len(image) // 50), facecolor=scale.cmap(0.0))
    axes.spines[:].set(visible=True, color=style.GREY, linewidth=0.5)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    for _, start, _ in phase_spans(run)[1:]:
        axes.axvline(steps[start] - 0.5, color=style.GREY, linewidth=0.6, linestyle=(0, (3, 2)))

    if variable == "output":
        step, channel = np.nonzero(wrong_bits(run))
        size = np.clip(180 / len(values), 1.8, 4)
        axes.plot(
            steps[step],
            channel,
            "x",
            color=style.RED,
            markersize=size,
            markeredgewidth=size / 4,
            clip_on=False,
            in_layout=False,
        )
        title += f": {score_line(run)}" + (" (×)" if len(step) else "")
    if panel.head is not None and (heads := _heads(run, variable)) != [0]:
        title += f", head {heads[panel.head]}"
    axes.set_title(title, fontsize=9, pad=3)
    if panel.heading:
        place = {"xy": (0, 1), "xycoords": "axes fraction", "xytext": (0, 17), "textcoords": "offset points"}
        axes.annotate(panel.heading, weight="bold", fontsize=10, **place)  # type: ignore[arg-type]
    _label_rows(axes, run, variable, values, height)


def _heads(run: xr.Dataset, variable: str) -> list[int]:
    return list(run.get_index(run[variable].dims[1]))


def _label_rows(axes: Axes, run: xr.Dataset, variable: str, values: np.ndarray, height: float) -> None:
    dimension = str(run[variable].dims[-1])
    if values.ndim == 3 and values.shape[1] > 1:
        _, heads, columns = values.shape
        axes.hlines(np.arange(1, heads) * columns - 0.5, *axes.get_xlim(), color=style.INK, linewidth=0.4)
        marked = np.arange(0, heads, -(-heads // 8))
        axes.set_yticks((marked + 0.5) * columns - 0.5, [str(_heads(run, variable)[head]) for head in marked])
        axes.set_ylabel("columns, by head")
        return
    labels = run[dimension].values
    marked = _round_places(labels, most=int(np.clip(height / INCHES_PER_TICK, 5, 9)))
    axes.set_yticks(marked, [str(label) for label in labels[marked]])
    axes.set_ylabel(dimension.rpartition("_")[2])


def _round_places(labels: np.ndarray, most: int) -> np.ndarray:
    """Where the labels are multiples of the smallest round number that gives at most `most` ticks."""
    for spacing in (digit * 10**power for power in range(6) for digit in (1, 2, 5)):
        places = np.flatnonzero(labels % spacing == 0)
        places = places[np.diff(places, append=len(labels) + spacing) > 0.6 * spacing]  # They crowd at the wrap.
        if len(places) <= most:
            break
    return places


def _add_colour_bar(axes: Axes, panel: Panel, scale: ScalarMappable) -> None:
    variable, (low, high) = panel.variable, scale.get_clim()
    is_cut = np.abs(panel.run[variable].values).max() > 1.01 * high
    bar = axes.figure.colorbar(scale, cax=axes.inset_axes((1.025, 0, 0.025, 1)), extend="both" if is_cut else "neither")
    reach = np.floor(high * 10) / 10
    ticks = [0, 0.1, 0.5, 1] if variable.endswith("_weights") else [0, 1] if low == 0 else [-reach, 0, reach]
    bar.set_ticks(ticks, labels=[f"{tick:g}".replace("-", "−") for tick in ticks])
    bar.ax.spines[:].set_linewidth(0.3)
