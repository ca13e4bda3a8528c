"""The trace explorer: a page that steps through recorded values. It knows a memory only by what its trace declares."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ntm_probe.analysis import limits
from ntm_probe.analysis.memories import reader_of
from ntm_probe.analysis.memories.reader import Row
from ntm_probe.analysis.traces import check_uncut, hooks_in, memory_hooks
from ntm_probe.errors import ProbeError
from ntm_probe.figures.framing import Traces, cropped, frame, named_channels, phase_spans, reach
from ntm_probe.models.hooks import heads_among, writes_first
from ntm_probe.models.machine import Machine
from ntm_probe.reports.listings import Listing
from ntm_probe.reports.page import Page, render
from ntm_probe.reports.stories import stories

DECIMALS = 4
MOST_ON_REQUEST = 5_000_000  # Numbers in the whole trace of one hook point.


def explore(
    traces: Traces,
    episode: int | None = None,
    *,
    slider: str = "run",
    stops: Mapping[str, Sequence[str]] | None = None,
    listings: Mapping[str, Listing] | None = None,
    title: str = "",
    crop: bool = True,
) -> Page:
    """A page on which to step through one episode of a trace, or of several named traces.

    Two traces stand side by side, and more get a second slider. To arrange them otherwise, give `stops`: for each stop
    of that slider, the names of the traces to show there. `listings` go beside the traces of the same names.
    To see the memory itself, make the traces with `ntm_probe.run(..., with_memory=True)`.

        explore({"intact": intact, "moved": moved}).save("trace.html")
    """
    whole = frame(traces, episode, crop=False)
    for run in whole.values():  # The page numbers all that it shows from 0, and says what each head does as a whole.
        check_uncut(run, dict.fromkeys(dim for name in hooks_in(run) for dim in run[name].dims), "the explorer")
    runs, names, listings = cropped(whole) if crop else whole, list(whole), listings or {}
    stops = stops or ({name: [name] for name in names} if len(names) > 2 else {"": names})
    if not all(group and {*group, *listings} <= set(names) for group in stops.values()):
        raise ProbeError(f"each stop and each listing must name some of the traces: {', '.join(names)}")
    shown = {name: _variables(run) for name, run in runs.items()}
    limits.check_page(sum(values.size for variables in shown.values() for values in variables.values()))
    title = title or f"One episode of {runs[names[0]].attrs.get('task', 'a task')}"
    data = {
        "slider": slider,
        "stops": [{"label": label, "runs": list(map(names.index, group))} for label, group in stops.items()],
        "isEdited": any(run.attrs["edited"] for run in runs.values()),
        "decimals": DECIMALS,
        "limits": _limits(shown.values()),
        "runs": [
            _describe(run, shown[name])
            | {
                "name": name,
                "stories": _deflate(json.dumps(stories(whole[name], run)).encode()),
                "listing": listings[name]._asdict() if name in listings else None,
            }
            for name, run in runs.items()
        ],
    }
    lesson = dict.fromkeys(text for run in runs.values() for text in reader_of(memory_hooks(run)).lesson)
    return Page(title, render("explorer/page.html", title=title, data=data, lesson=lesson))


def shown_hooks(model: Machine, steps: int) -> list[str]:
    """What to keep of a run for its page. Of what is kept on request, that is the memory and all else that is small."""
    is_small = {name: steps * model.footprint.numbers([name]) <= MOST_ON_REQUEST for name in model.memory.hooks}
    return list(
        dict.fromkeys([*model.hooks.traced, *(name for name in is_small if is_small[name] or name == "memory")])
    )


def _variables(run: xr.Dataset) -> dict[str, xr.DataArray]:
    """Each [step, ...]. With a memory to look at, the controller's units are left out."""
    inside = [name for name in memory_hooks(run) if name in run and run[name].ndim <= 3] or ["controller"]
    numbers = [name for name in run.attrs["quantities"] if run[name].dtype.kind in "biuf"]
    names = ["input", "target", "output", "scored", "wrong", *inside, *numbers]
    variables = {name: run[name] for name in names if name in run}
    if not heads_among(run) and run.sizes.get("read_head") == 1:
        variables = {name: one.isel(read_head=0, missing_dims="ignore") for name, one in variables.items()}
    if "memory" in run:
        variables["initial_memory"] = run["initial_memory"].expand_dims("step")
    return variables


def _limits(runs: Iterable[dict[str, xr.DataArray]]) -> dict[str, float]:
    """How far each variable's colours reach, in every run. A vector looks the same wherever it goes."""
    scales = [(name, "column" if "column" in one.dims else name, one) for run in runs for name, one in run.items()]
    limit = {scale: reach(one for _, own, one in scales if own == scale) for scale in {own for _, own, _ in scales}}
    return {name: limit[scale] for name, scale, _ in scales}


def _describe(run: xr.Dataset, variables: dict[str, xr.DataArray]) -> dict[str, Any]:
    dims = {str(dim) for one in variables.values() for dim in one.dims if dim != "step"}
    hooks = [name for name in memory_hooks(run) if name in variables and name != "memory"]
    heads = heads_among(run)
    of_head = {kind: [name for name in hooks if f"{kind}_head" in run[name].dims] for kind in heads}
    others = [name for name in hooks if not any(name in own for own in of_head.values())]
    return {
        "score": run.attrs["score"],
        "steps": run.sizes["step"],
        "phases": [{"name": phase, "start": start, "stop": stop} for phase, start, stop in phase_spans(run)],
        "axes": {dim: run[dim].values.tolist() for dim in sorted(dims)},
        "allLocations": run.attrs["locations"],
        "channels": {side: named_channels(run, side) for side in ("input", "output")},
        "quantities": list(run.attrs["quantities"].items()),
        "writesFirst": writes_first(memory_hooks(run)),
        "heads": {
            kind: {"weights": name, "rows": _rows(run, of_head[kind], f"{kind}_")} for kind, name in heads.items()
        },
        "rows": _rows(run, others, ""),
        "gates": [
            {"name": name, "label": name.replace("_", " ")}
            for name in reader_of(memory_hooks(run)).gates
            if name in variables
        ],
        "variables": {
            name: {"dims": one.dims, "shape": one.shape, "packed": _pack(one.values)}
            | {key: one.attrs.get(key, "") for key in ("range", "meaning")}
            for name, one in variables.items()
        },
    }


def _rows(run: xr.Dataset, names: list[str], prefix: str) -> list[dict[str, str]]:
    """A row for each hook point, in the order of a step. Those that the memory's reader knows come first."""
    known = {prefix + name: row for name, row in reader_of(memory_hooks(run)).rows.items() if prefix + name in names}
    beside = [prefix + row.parameter for row in known.values()]
    labels = {name: "it reads" if name == "read_vector" else name.removeprefix(prefix) for name in names}
    rest = {name: Row(label.replace("_", " ")) for name, label in labels.items() if name not in [*known, *beside]}
    return [
        {"name": name, "label": row.label, "parameter": prefix + row.parameter, "symbol": row.symbol}
        for name, row in (known | rest).items()
    ]


def _pack(values: np.ndarray) -> str:
    """Rounded floats, each XORed with its value one step earlier, so that all that stays put deflates to nothing."""
    bits = (values.astype(np.float64).round(DECIMALS) + 0.0).astype("<f4").view("<u4")  # Adding 0 turns −0 into 0.
    return _deflate(np.concatenate([bits[:1], bits[1:] ^ bits[:-1]]).tobytes())


def _deflate(contents: bytes) -> str:
    return base64.b64encode(zlib.compress(contents, 4)).decode()
