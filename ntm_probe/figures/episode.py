"""One episode, drawn as the paper's Figure 6: what went in and out, what was added and read, and where."""

import math
import textwrap
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure

from ntm_probe.analysis.memories import reader_of
from ntm_probe.analysis.traces import memory_hooks
from ntm_probe.figures import style
from ntm_probe.figures.framing import MOST_HIDDEN, Traces, frame, named_channels, phase_spans, reach
from ntm_probe.models.hooks import WEIGHTINGS, heads_among

MOST_COLUMNS = 4  # More runs than this are drawn in brief, in several bands.
INCHES_PER_TICK = 0.2
FINEST_CELLS = 180  # To the inch.
GATES = "the gates"  # No hook point has a space in its name.
TITLES = {GATES: "Gates", "input": "Inputs", "target": "Targets", "output": "Outputs", "read_vector": "Reads"}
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
    runs = {name: _with_gates(run) for name, run in frame(traces, episode, crop).items()}
    grid = _as_in_the_paper(*runs.values()) if len(runs) == 1 else _side_by_side(runs)
    heights = [max(_height(panel, len(runs)) for panel in row if panel) for row in grid]
    columns, steps = len(grid[0]), max(run.sizes["step"] for run in runs.values())
    figure = style.new_figure(_width(columns, steps) + 0.6, sum(heights) + 0.3 * len(grid) + 0.9)
    figure.subplots(len(grid), columns, height_ratios=heights)
    scales = {panel.variable: _scale(panel.variable, list(runs.values())) for row in grid for panel in row if panel}

    for place, axes in enumerate(figure.axes):
        row, column = divmod(place, columns)
        panel = grid[row][column]
        if panel is None:
            axes.remove()
            continue
        if _is_pairwise(panel.run[panel.variable]):
            _draw_pairs(axes, panel, scales[panel.variable])
        else:
            _draw(axes, panel, scales[panel.variable], heights[row])
            below = grid[row + 1][column] if row + 1 < len(grid) else None
            is_last = below is None or bool(below.heading) or _is_pairwise(below.run[below.variable])
            axes.set(xlabel="step" if is_last else "", ylabel="" if column else axes.get_ylabel())
            axes.tick_params(labelbottom=is_last)
        if not any(grid[row][column + 1 :]) and not panel.head:
            _add_colour_bar(axes, panel, scales[panel.variable])
    figure.align_ylabels([axes for axes in figure.axes if axes.get_ylabel()])
    title = title or (next(iter(runs)) if len(runs) == 1 else "")
    if title:
        letters = int(11 * figure.get_figwidth())  # matplotlib's own wrapping would read `$x$` as mathematics.
        figure.suptitle(textwrap.fill(title, letters), x=0.01, ha="left")
    return figure


def _panels(run: xr.Dataset, *variables: str | None) -> list[Panel]:
    return [
        Panel(run, name, head)
        for name in variables
        if name is not None and name in run
        for head in (range(run[name].shape[1]) if name in WEIGHTINGS.values() else [None])
    ]


def _added(run: xr.Dataset) -> str | None:
    return reader_of(memory_hooks(run)).added


def _others(run: xr.Dataset) -> list[str]:
    """The further variables to draw. Beside heads, these are shares by location, named modes, gates and links.

    With no heads they are the memory's controls, and with no memory the controller's units.
    """
    hooks = {name: run[name] for name in memory_hooks(run) if name in run and 1 < run[name].ndim <= 3}
    if not heads_among(run):
        return [name for name in hooks if hooks[name].ndim == 2 or "location" not in hooks[name].dims] or ["controller"]
    named_modes = [name for name, one in hooks.items() if run[one.dims[-1]].dtype.kind != "i"]
    by_location = [name for name, one in hooks.items() if one.dims == ("step", "location")]
    gates = [GATES] if GATES in run else []
    pairwise = [name for name, one in hooks.items() if _is_pairwise(one)]
    return (
        [name for name in by_location if hooks[name].attrs.get("range") == "share"] + named_modes + [*gates, *pairwise]
    )


def _is_pairwise(variable: xr.DataArray) -> bool:
    """Whether it has a value for each pair of locations, as links do."""
    return variable.ndim == 3 and variable.dims[1] == "location" and variable.dims[2] != "column"


def _with_gates(run: xr.Dataset) -> xr.Dataset:
    """Adds the memory's gates as one variable, with a row for each gate of each head."""
    rows = {}
    for name in (name for name in reader_of(memory_hooks(run)).gates if name in run):
        heads = run[name].values.T
        for head, values in enumerate(heads):
            rows[name.removesuffix("_gate").replace("_", " ") + (f" {head}" if len(heads) > 1 else "")] = values
    if not rows:
        return run
    gates = xr.DataArray(np.stack([*rows.values()], 1), {"gate": [*rows]}, ["step", "gate"], attrs={"range": "share"})
    return run.assign({GATES: gates})


def _as_in_the_paper(run: xr.Dataset) -> Grid:
    heads, others = heads_among(run), _others(run)
    if not heads:
        return [[panel] for panel in _panels(run, "input", "target", "output", *others)]
    lefts = ["input" if "input" in run else "target", _added(run), heads.get("write"), *others[::2]]
    pairs = zip_longest(lefts, ["output", "read_vector", heads.get("read"), *others[1::2]])
    return [list(row) for left, right in pairs for row in zip_longest(_panels(run, left), _panels(run, right))]


def _side_by_side(runs: dict[str, xr.Dataset]) -> Grid:
    """A column for each run, with like panels in one row."""
    names = list(runs)
    weightings = sorted({name for run in runs.values() for name in heads_among(run).values()}, reverse=True)
    variables: list[str | None] = ["output", *weightings]
    if len(runs) <= MOST_COLUMNS:
        target = None if all(map(heads_among, runs.values())) else "target"
        inside = [*map(_added, runs.values()), "read_vector", *weightings, *chain(*map(_others, runs.values()))]
        variables = list(dict.fromkeys(["input", target, "output", *inside]))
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


def _width(columns: int, steps: int) -> float:
    """Of all the panels in a row, in inches."""
    if columns == 1:
        return 6.2
    each, most = 3.3 if steps <= 100 else 4.5, 9.4 if columns < 3 else 11
    return min(columns * each, most)


def _height(panel: Panel, runs: int) -> float:
    """In inches."""
    shape = panel.run[panel.variable].shape
    if _is_pairwise(panel.run[panel.variable]):
        return 1.6
    if panel.head is not None or "location" in panel.run[panel.variable].dims:
        for_one_head = 2.1 if runs == 1 else 1.4 if runs <= MOST_COLUMNS else 0.8
        return max(0.7, for_one_head / math.prod(shape[1:-1]) ** 0.6)
    if len(shape) == 3:
        return 0.9 * shape[1] ** 0.4
    return 1.6 if panel.variable == "controller" else 0.65


def _scale(variable: str, runs: list[xr.Dataset]) -> ScalarMappable:
    """A variable's colours, which all runs share. Vectors share theirs too, so that adds and reads can be matched."""
    if variable in ("input", "target", "output"):
        if any((run["input"] < 0).any() for run in runs if "input" in run):
            return ScalarMappable(Normalize(-1, 1), SIGNED_INK)
        return ScalarMappable(Normalize(0, 1), LinearSegmentedColormap.from_list("ink", ["white", style.INK]))
    own = [run[variable] for run in runs if variable in run]
    if own[0].attrs.get("range", "any") != "any" or variable in WEIGHTINGS.values():
        return ScalarMappable(PowerNorm(0.5, 0, 1), colormaps["Blues"])  # A square root keeps a blurred head in sight.
    limit = reach(own)
    if "column" in own[0].dims:  # Reads from a row that is added to again and again could wash out all else.
        added = reach(run[name] for run in runs if (name := _added(run)) in run)
        limit = max(added, min(reach(run["read_vector"] for run in runs if "read_vector" in run), 3 * added))
    return ScalarMappable(Normalize(-limit, limit), colormaps["coolwarm"])


def _draw(axes: Axes, panel: Panel, scale: ScalarMappable, height: float) -> None:
    run, variable, title = panel.run, panel.variable, _title(panel)
    values = run[variable].values if panel.head is None else run[variable].values[:, panel.head]
    image = values.reshape(len(values), -1).T
    if variable in ("target", "output"):  # What is not scored is free to be anything, and would only distract.
        image = np.where(run["scored"].values, image, np.nan)
        axes.patch.set(hatch="/////", edgecolor=style.FAINT)  # Grey would look like an output near ½.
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

    if variable in run.attrs["edited"]:
        acted = steps[run.attrs["edited"][variable]]
        axes.plot(acted, acted * 0, "^", color=style.GREEN, transform=axes.get_xaxis_transform(), clip_on=False, ms=3)
    if variable == "output" and "wrong" in run:
        step, channel = np.nonzero(run["wrong"].values)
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
    if variable == "input":
        names = ", ".join(f"{channel}: {name}" for channel, name in named_channels(run, "input").items())
        axes.set_title(textwrap.shorten(names, 40, placeholder=" …"), loc="right", fontsize=7, pad=3)
    axes.set_title(title, fontsize=9, pad=3)
    if panel.heading:
        place = {
            "xy": (0, 1),
            "xycoords": "axes fraction",
            "xytext": (0, 17 + 11 * title.count("\n")),
            "textcoords": "offset points",
        }
        axes.annotate(panel.heading, weight="bold", fontsize=10, **place)  # type: ignore[arg-type]
    _label_rows(axes, run, variable, values, height)


def _draw_pairs(axes: Axes, panel: Panel, scale: ScalarMappable) -> None:
    """A value for each pair of locations has no room for time, so it is shown at one step."""
    run = panel.run
    step = int(np.abs(run[panel.variable].values).sum((1, 2)).argmax())
    pairs = run[panel.variable].isel(step=step)
    colouring: dict[str, Any] = {"cmap": scale.cmap, "norm": scale.norm}
    axes.imshow(pairs.values, aspect="auto", origin="lower", **colouring)
    axes.spines[:].set(visible=True, color=style.GREY, linewidth=0.5)
    axes.set_title(f"{_title(panel)}, at its fullest (step {run['step'].values[step]})", fontsize=9, pad=3)
    for axis, dimension in zip((axes.yaxis, axes.xaxis), pairs.dims, strict=True):
        labels = run[dimension].values
        marked = _round_places(labels, most=6)
        axis.set_ticks(marked, [str(label) for label in labels[marked]])
        axis.set_label_text(str(dimension))


def _title(panel: Panel) -> str:
    run, variable = panel.run, panel.variable
    if variable == "output":
        crosses = " (×)" if "wrong" in run and run["wrong"].any() else ""
        return f"Outputs: {run.attrs['score']}".replace(" wrong, ", f" wrong{crosses},\n")
    if panel.head is None:
        return "Adds" if variable == _added(run) else TITLES.get(variable, variable.replace("_", " ").capitalize())
    title = f"{variable.partition('_')[0].capitalize()} weighting"
    if _heads(run, variable) != [0]:
        title += f", head {_heads(run, variable)[panel.head]}"
    if variable in run.attrs["hidden"] and (hidden := run.attrs["hidden"][variable][panel.head]) > MOST_HIDDEN:
        title += f"\n(up to {hidden:.0%} not shown)"
    return title


def _heads(run: xr.Dataset, variable: str) -> list[int]:
    return list(run.get_index(run[variable].dims[1]))


def _label_rows(axes: Axes, run: xr.Dataset, variable: str, values: np.ndarray, height: float) -> None:
    dimension = str(run[variable].dims[-1])
    if values.ndim == 3 and values.shape[1] > 1:
        _, heads, columns = values.shape
        axes.hlines(np.arange(1, heads) * columns - 0.5, *axes.get_xlim(), color=style.INK, linewidth=0.4)
        marked = np.arange(0, heads, math.ceil(heads / 8))
        axes.set_yticks((marked + 0.5) * columns - 0.5, [str(_heads(run, variable)[head]) for head in marked])
        axes.set_ylabel(f"{dimension}s, by head")
        return
    labels = run[dimension].values
    if labels.dtype.kind != "i":
        axes.set_yticks(range(len(labels)), labels)
        return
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
    end = np.floor(high * 10) / 10
    ticks = [0, 0.1, 0.5, 1] if isinstance(scale.norm, PowerNorm) else [0, 1] if low == 0 else [-end, 0, end]
    bar.set_ticks(ticks, labels=[f"{tick:g}".replace("-", "−") for tick in ticks])
    bar.ax.spines[:].set_linewidth(0.3)
