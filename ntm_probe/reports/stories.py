"""The explorer's sentences, one for each step. They are made from the whole run, so that a crop cannot mislead them."""

from typing import Any

import numpy as np
import xarray as xr

from ntm_probe.analysis.memories import reader_of
from ntm_probe.analysis.memories.reader import MOST
from ntm_probe.analysis.traces import memory_hooks
from ntm_probe.figures.framing import MOST_HIDDEN
from ntm_probe.models.hooks import heads_among


def stories(run: xr.Dataset, shown: xr.Dataset) -> dict[str, Any]:
    """For one framed episode, of which `shown` is the cropped form."""
    texts = [name for name in run.attrs["quantities"] if run[name].dtype.kind in "OU"]
    edited = run.attrs["edited"]
    return {
        "heads": {
            kind: [_of_head(run, shown, kind, head) for head in range(run.sizes[f"{kind}_head"])]
            for kind in heads_among(run)
        },
        "categories": {name: {"values": run[name].values.tolist(), "places": _places(run, name)} for name in texts},
        "edited": [[hook for hook in edited if edited[hook][step]] for step in range(run.sizes["step"])],
    }


def _of_head(run: xr.Dataset, shown: xr.Dataset, kind: str, head: int) -> list[str]:
    reader, weights = reader_of(memory_hooks(run)), heads_among(run)[kind]
    own = [name for name in memory_hooks(run) if name in run and f"{kind}_head" in run[name].dims]
    shared = {
        name: run[name].values for name in memory_hooks(run) if name in run and run[name].dims[1:] == ("location",)
    }
    values = shared | {name.removeprefix(f"{kind}_"): run[name].values[:, head] for name in own}
    hidden = run[weights].values[:, head].sum(-1) - shown[weights].values[:, head].sum(-1)
    sentences = [reader.story(values, step) for step in range(len(hidden))]
    for step in np.flatnonzero(hidden > MOST_HIDDEN):
        sentences[step] += f" A weight of {hidden[step]:.2f} lies outside the locations that are shown."
    return sentences


def _places(run: xr.Dataset, name: str) -> dict[str, str]:
    """For each value of a category, how many steps have it, and the location that is read at most of them."""
    reading, values, places = heads_among(run).get("read"), run[name].values, {}
    for value in filter(None, dict.fromkeys(values.tolist())):
        steps = values == value
        places[value] = f"It occurs at {steps.sum()} of the steps."
        if reading:
            mean = run[reading].values[steps].mean(0)
            head, location = np.unravel_index(mean.argmax(), mean.shape)
            who = f"read head {head}" if len(mean) > 1 else "the read head"
            if mean.max() > MOST:
                places[value] += f" At those, {who} is on location {location} (mean weight {mean.max():.2f})."
            else:
                places[value] += " No one location has most of the reads at those."
    return places
