"""The trace explorer: a page that steps through recorded values. It holds no copy of the equations."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ntm_probe.analysis import limits
from ntm_probe.analysis.traces import check_uncut, hooks_in
from ntm_probe.errors import ProbeError
from ntm_probe.figures.framing import Traces, cropped, frame, phase_spans, score_line, wrong_bits
from ntm_probe.reports.page import Page, render

DECIMALS = 4
NOT_SHOWN = ("logits", "recurrence", "controller_cell")


def explore(
    traces: Traces,
    episode: int | None = None,
    *,
    slider: str = "run",
    stops: Mapping[str, Sequence[str]] | None = None,
    title: str = "",
    crop: bool = True,
) -> Page:
    """A page on which to step through one episode of a trace, or of several named traces.

    Two traces stand side by side, and more get a second slider. To arrange them otherwise, give `stops`: for each stop
    of that slider, the names of the traces to show there.
    To see the memory itself, make the traces with `ntm_probe.run(..., with_memory=True)`.

        explore({"intact": intact, "moved": moved}).save("trace.html")
    """
    runs = frame(traces, episode, crop=False)
    for run in runs.values():  # The page numbers all that it shows from 0, and says what each head does as a whole.
        check_uncut(run, dict.fromkeys(dim for name in hooks_in(run) for dim in run[name].dims), "the explorer")
    if crop:
        runs = cropped(runs)
    names = list(runs)
    stops = stops or ({name: [name] for name in names} if len(names) > 2 else {"": names})
    if not all(group and set(group) <= set(names) for group in stops.values()):
        raise ProbeError(f"each stop must list one or more of the traces: {', '.join(names)}")
    shown = {name: _variables(run) for name, run in runs.items()}
    limits.check_page(sum(values.size for variables in shown.values() for values in variables.values()))
    title = title or f"One episode of {next(iter(runs.values())).attrs.get('task', 'a task')}"
    data = {
        "slider": slider,
        "stops": [{"label": label, "runs": list(map(names.index, group))} for label, group in stops.items()],
        "decimals": DECIMALS,
        "runs": [_describe(name, run, shown[name]) for name, run in runs.items()],
    }
    return Page(title, render("explorer/page.html", title=title, data=data))


def _variables(run: xr.Dataset) -> dict[str, np.ndarray]:
    """Each [step, ...]. With a memory to look at, the controller's units are left out."""
    hidden = (*NOT_SHOWN, "controller") if "location" in run.dims else NOT_SHOWN
    names = [name for name in (*hooks_in(run), "target", "scored") if name in run and name not in hidden]
    variables = {name: run[name].values for name in names} | {"wrong": wrong_bits(run)}
    if "memory" in run:
        variables["initial_memory"] = run["initial_memory"].values[None]
    return variables


def _describe(name: str, run: xr.Dataset, variables: dict[str, np.ndarray]) -> dict[str, Any]:
    return {
        "name": name,
        "score": score_line(run),
        "steps": run.sizes["step"],
        "phases": [{"name": phase, "start": start, "stop": stop} for phase, start, stop in phase_spans(run)],
        "locations": run["location"].values.tolist() if "location" in run.dims else [],
        "allLocations": run.attrs["locations"],
        "offsets": run["offset"].values.tolist() if "offset" in run.dims else [],
        "variables": {name: {"shape": values.shape, "packed": _pack(values)} for name, values in variables.items()},
    }


def _pack(values: np.ndarray) -> str:
    """Rounded floats, each XORed with its value one step earlier, so that all that stays put deflates to nothing."""
    bits = (values.astype(np.float64).round(DECIMALS) + 0.0).astype("<f4").view("<u4")  # Adding 0 turns −0 into 0.
    changes = np.concatenate([bits[:1], bits[1:] ^ bits[:-1]])
    return base64.b64encode(zlib.compress(changes.tobytes(), 4)).decode()
