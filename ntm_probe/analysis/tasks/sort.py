"""Where a sort model writes an item, as a function of its priority (the paper's Figure 17). Locations are circular."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.stats import circmean
from sklearn.isotonic import IsotonicRegression
from sklearn.tree import DecisionTreeRegressor
from statsmodels.regression.linear_model import OLS

from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.engines.choice import run_tensors
from ntm_probe.errors import ProbeError
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.sort import Sort

FITS = ("line", "monotone", "binned", "arrival")
LAGS = (0, 1)  # An item may be written as it is seen, or a step later.
MOST_BINS, SMALLEST_BIN = 24, 4
MOST_TURNS = 2  # How many times a line may go round the memory.
SHOWN_EPISODES = 16  # How many held-out episodes' locations are kept for a figure.


def fit_locations(priority: np.ndarray, location: np.ndarray, locations: int) -> dict[str, float]:
    """Fits location to priority, both [episode, item], on even episodes, and scores the odd ones.

    It gives the line's `slope` and `intercept`, and the R² of each of `FITS`, on distances round the circle.
    `arrival` predicts from the item's place in the input, and ignores its priority.

    >>> priority = np.random.default_rng(0).uniform(-1, 1, (8, 20))
    >>> found = fit_locations(priority, (5 - 30 * priority) % 128, 128)
    >>> round(found["slope"], 2), round(found["intercept"], 2), round(found["line"], 2)
    (-30.0, 5.0, 1.0)
    """
    known, held_out, seen, truth = priority[::2].ravel(), priority[1::2], location[::2].ravel(), location[1::2]
    radians = 2 * np.pi / locations

    # Least squares needs the circle cut open. Cut it opposite the line about which the locations gather most tightly.
    slopes = np.linspace(-1, 1, 32 * MOST_TURNS + 1) * MOST_TURNS * locations / 2
    gathered = np.exp(1j * radians * (seen - slopes[:, None] * known)).mean(1)
    best = np.abs(gathered).argmax()
    rough = np.angle(gathered[best]) / radians + slopes[best] * known
    unwrapped = rough + around(seen - rough, locations)
    intercept, slope = OLS(unwrapped, np.stack([np.ones_like(known), known], 1)).fit().params

    monotone = IsotonicRegression(increasing=bool(slope > 0), out_of_bounds="clip").fit(known, unwrapped)
    bins = DecisionTreeRegressor(max_leaf_nodes=MOST_BINS, min_samples_leaf=SMALLEST_BIN, random_state=0)
    bins.fit(known[:, None], np.stack([np.sin(radians * seen), np.cos(radians * seen)], 1))
    predicted = {
        "line": intercept + slope * held_out,
        "monotone": monotone.predict(held_out.ravel()).reshape(truth.shape),
        "binned": np.arctan2(*bins.predict(held_out.reshape(-1, 1)).T).reshape(truth.shape) / radians,
        "arrival": circmean(location[::2], high=locations, axis=0),
    }
    # Rounding to a row is error too, so a head that stays in place is not explained by anything.
    spread, rounding = np.mean(around(truth - circmean(seen, high=locations), locations) ** 2), 1 / 12
    errors = {name: np.mean(around(truth - guess, locations) ** 2) for name, guess in predicted.items()}
    scores = {name: float((spread - error) / max(spread, rounding)) for name, error in errors.items()}
    return {"slope": float(slope), "intercept": float(intercept % locations), **scores}


def around(distance: np.ndarray, locations: int) -> np.ndarray:
    """A difference of locations, the short way round."""
    return (distance + locations / 2) % locations - locations / 2


def fit_writes(model: Machine, episodes: Episodes) -> xr.Dataset:
    """`fit_locations` for the peak of each write head, on episodes of one size, at the lag that fits it best.

    `r2` is [write_head, fit]. `best_head` depends most on priority, or else writes the rows that are read most.
    `reads_in_order` is the share of output steps at which their reader moves down its line. The rest is for figures.
    """
    if not isinstance(episodes.task, Sort):
        raise ProbeError(f"only sort has priorities to fit, not {episodes.task.name}")
    if not model.has_memory:
        raise ProbeError("this model has no memory, so it has no write locations to fit")
    priority = episodes.truth["priorities"].astype(np.float64)
    if len(episodes) < 4 or priority.shape[1] < 2 or any(np.ptp(size) for size in episodes.sizes.values()):
        raise ProbeError("the fit needs 4 episodes or more, all of one size, with 2 items or more")
    traces = run_tensors(model, episodes, keep=["write_weights", "read_weights"]).traces
    writes, reads = traces["write_weights"].numpy(), traces["read_weights"].numpy()[:, episodes.during("output")[0]]
    peaks, items, locations = writes.argmax(-1), priority.shape[1], writes.shape[-1]

    def fit_head(head: int) -> dict[str, Any]:
        fits = [fit_locations(priority, peaks[:, lag : lag + items, head], locations) | {"lag": lag} for lag in LAGS]
        return max(fits, key=_dependence)

    heads = [fit_head(head) for head in range(writes.shape[2])]
    written = [slice(fit["lag"], fit["lag"] + items) for fit in heads]
    filled = np.stack([writes[:, steps, head].sum(1).clip(max=1) for head, steps in enumerate(written)], 1)
    read_back = np.einsum("ewl,erl->wr", filled, reads.mean(1))
    head = max(range(len(heads)), key=lambda head: (_dependence(heads[head]), read_back[head].max()))
    reader = read_back[head].argmax()
    descends = around(np.diff(reads[:, :, reader].argmax(-1)), locations) * heads[head]["slope"] < 0
    shown = np.arange(len(episodes))[1::2][:SHOWN_EPISODES]
    return xr.Dataset(
        {
            "r2": (("write_head", "fit"), [[fit[name] for name in FITS] for fit in heads]),
            **{name: ("write_head", [fit[name] for fit in heads]) for name in ("slope", "intercept", "lag")},
            "best_head": head,
            "reads_in_order": descends.sum() / max(descends.size, 1),
            "priority": (("episode", "item"), priority[shown]),
            "write_location": (("episode", "item"), peaks[shown, written[head], head]),
            "write_weights": (("item", "location"), writes[shown[0], written[head], head]),
            "read_weights": (("rank", "location"), reads[shown[0], :, reader]),
        },
        {"fit": list(FITS), "write_head": range(len(heads)), "location": range(locations)},
    )


def _dependence(fit: dict[str, Any]) -> float:
    """How much a head's location depends on priority, rounded so that fits to noise all tie."""
    return round(max(fit["line"], fit["binned"], 0), 1)


def fit_priorities(
    source: Source, task: Task | str | None = None, *, items: int | None = None, episodes: int = 64, **options: Any
) -> xr.Dataset:
    """`fit_writes` for each seed, solved or not. `options` are `checkpoint`, `set`, `solved_below` and `device`."""
    model_set = gather(source, task, **options)
    if not isinstance(model_set.task, Sort):
        raise ProbeError(f"only sort has priorities to fit, not {model_set.task.name}")
    sizes = {} if items is None else {"items": items}
    room = limits.check_traces(model_set, sizes, episodes)
    batch = model_set.task.sample(episodes, 0, **sizes)
    fits = parallel_map(lambda member: fit_writes(member.model, batch), model_set.members, room)
    labels = [member.labels | {"solved": member.solved is not False} for member in model_set.members]
    coords = {name: ("seed", [label[name] for label in labels]) for name in labels[0]}
    return (
        xr.concat(fits, "seed", data_vars="all", join="outer").assign_coords(coords).assign_attrs(name=model_set.name)
    )
