"""Does the model sort by where it writes: at a location that is linear in priority, read back in order?"""

import numpy as np
import xarray as xr

from ntm_probe.analysis.tasks.sort import FITS, LAGS, fit_writes
from ntm_probe.claims.answers import answers, has_identical_rows, traces, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.panels import Dots, Heatmap, Scatter
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.base import Intervention
from ntm_probe.interventions.heads import Pin
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.sort import ranking

HIGH_RANK, LOW_RANK, NEAR = 2, 13, 2  # An item is sent from one rank to the other, and must land this near it.
LANDS = 0.7  # The share of episodes in which it must. By chance it is 5 in 16.
FITS_WELL = 0.8  # Held-out R².
NEARLY_AS_WELL = 0.005  # In R². Eight buckets in order put a line 0.014 behind.
OFF_LINE = 1.0  # In rows, root mean square. Buckets of w rows lie w/√12 off a line, however many there are.
IN_ORDER = 0.8


@register
class Linear(Claim):
    name, task, order = "sort-linear", "sort", 1
    statement = "It writes each item at a location that is linear in its priority, and reads the locations in order."
    where = "the NTM paper, §4.5, Figure 17"
    observed = "How well a line, a monotone curve, bins and the order of arrival predict held-out write locations."
    intervened = (
        "One write is moved to the place fitted for another priority. From a twin episode in which the item has that "
        "priority, where the heads write and what they write are patched in apart. Two writes change places. "
        "The read shift is removed."
    )
    mechanism = "linear"
    rivals = {
        "buckets": "priority picks the location, and the location the rank, but by steps or bends and not by a line",
        "selection": "items are stored in order of arrival with their priorities, and picked out by content",
        "selection-and-shift": "as selection, but a priority lies in the row beside its item's, so the read shifts",
    }
    rule = (
        f"A line has R² of {FITS_WELL} or more, within {NEARLY_AS_WELL} and {OFF_LINE:g} row of the best other fit; "
        f"{IN_ORDER:.0%} of reads move down it; and in {LANDS:.0%} of episodes the moved item comes out within "
        f"{NEAR} of its new rank."
    )
    sentence = (
        "A line in priority predicts held-out write locations with R² {line:.3f} (bins {binned:.3f}, order of arrival "
        "{arrival:.3f}); an item takes another priority's rank in {moved_to_line:.0%} of episodes when its write moves "
        "to the fitted place, and in {what_is_written:.0%} when only what is written changes (chance is 31%)."
    )
    episodes, least_episodes = 96, 32
    needs = ("read_weights", "write_weights", "write_erase", "write_add")
    figure = (
        Scatter(("priority", "write_location"), "held-out writes"),
        Heatmap("read_weights", "location", "output step", "read weights"),
        Dots({name: name for name in FITS}, "held-out R²", "Fits to the write locations"),
        Dots(
            {
                "intact": "new priority in the input",
                "moved_to_line": "write moved along the line",
                "where_it_is_written": "twin's locations",
                "what_is_written": "twin's erases and adds",
                "trades_when_exchanged": "two writes change places",
                "stays_when_exchanged": "… (it keeps its old rank)",
                "neighbour_without_shift": "no read shift (gives a neighbour)",
            },
            "share of episodes",
            "The item takes its new rank",
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        batch = task.sample(episodes)
        fitted, every = fit_writes(model, batch), np.arange(episodes)
        best = fitted.sel(write_head=fitted.best_head.item(), drop=True)
        old_rank, new_rank = np.resize([[HIGH_RANK, LOW_RANK], [LOW_RANK, HIGH_RANK]], (episodes, 2)).T
        twins, item, partner = _with_new_rank(batch, old_rank, new_rank)
        own, twin = (traces(model, one, "write_weights", "write_erase", "write_add") for one in (batch, twins))
        storing = batch.during("input") | batch.during("delimiter")

        def lands(rank: np.ndarray, *interventions: Intervention, on: Episodes = batch) -> float:
            return float(np.mean(abs(_rank_given(model, on, item, interventions) - rank) <= NEAR))

        def writes(weights: np.ndarray, contents: dict[str, np.ndarray], where: np.ndarray = storing) -> list[Set]:
            return [Set(hook, value, where=where) for hook, value in (contents | {"write_weights": weights}).items()]

        # Which step's write carries the priority? If that write changes places with another, does the item go with it?
        after_item = np.arange(batch.steps) - item[:, None]
        by_lag = [lands(new_rank, *writes(own["write_weights"], twin, after_item == lag)) for lag in LAGS]
        lag, exchanged = LAGS[np.argmax(by_lag)], own["write_weights"].copy()
        pair = np.stack([item, partner]) + lag
        exchanged[every, pair] = exchanged[every, pair[::-1]]

        new_priority = twins.truth["priorities"][every, item]
        return fitted.assign(
            **{name: best.r2.sel(fit=name).item() for name in FITS},
            off_line=_off_line(best),
            intact=lands(new_rank, on=twins),
            moved_to_line=lands(new_rank, *_moves_along_line(fitted, item, new_priority)),
            where_it_is_written=lands(new_rank, *writes(twin["write_weights"], own)),
            what_is_written=lands(new_rank, *writes(own["write_weights"], twin)),
            priority_lag=lag,
            stays_when_exchanged=lands(old_rank, *writes(exchanged, own)),
            trades_when_exchanged=lands(new_rank, *writes(exchanged, own)),
            neighbour_without_shift=_gives_neighbour(model, batch),
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        chance = (2 * NEAR + 1) / (LOW_RANK + NEAR + 1)
        score = max(float(measured.moved_to_line - chance) / (1 - chance), 0)
        curved = max(measured.monotone, measured.binned)
        is_line = measured.line >= max(FITS_WELL, curved - NEARLY_AS_WELL) and measured.off_line < OFF_LINE
        if measured.intact < LANDS:
            return Finding(FAILS, score)
        if is_line and measured.reads_in_order >= IN_ORDER and measured.moved_to_line >= LANDS:
            return Finding(self.mechanism, score)
        if not is_line and curved >= FITS_WELL and measured.where_it_is_written >= LANDS:
            return Finding("buckets", score)
        if measured.arrival >= FITS_WELL and measured.what_is_written >= LANDS:
            if measured.stays_when_exchanged >= LANDS:
                return Finding("selection", score)
            if min(measured.trades_when_exchanged, measured.neighbour_without_shift) >= LANDS:
                return Finding("selection-and-shift", score)
        return Finding(OTHER, score)

    def decided_in_advance(self, model: Machine) -> str | None:
        reach, locations = len(model.hooks.axes.get("offset", ())), model.shapes["memory"][0]
        if not has_identical_rows(model) or reach >= locations:
            return None
        return (
            "Unwritten rows are all alike, so no head can jump to a fresh row by priority. "
            "For a fair trial, record with --set initial_memory=random or learned."
        )


def _with_new_rank(batch: Episodes, old: np.ndarray, new: np.ndarray) -> tuple[Episodes, np.ndarray, np.ndarray]:
    """Twins where the item at rank `old` has a priority that ranks it `new`; that item; and the one it displaces."""
    priorities, every = batch.truth["priorities"].copy(), np.arange(len(batch))
    order = ranking(priorities, batch.sizes["items"])
    item, displaced, beyond = (order[every, rank] for rank in (old, new, new + np.sign(new - old)))
    priorities[every, item] = (priorities[every, displaced] + priorities[every, beyond]) / 2
    return batch.changed(priorities=priorities), item, displaced


def _off_line(fit: xr.Dataset) -> float:
    """By how many rows, root mean square, the better of the monotone and binned fits departs from the line."""
    gain = fit.r2.sel(fit=["monotone", "binned"]).max() - fit.r2.sel(fit="line")
    variance = fit.slope**2 / 3  # Of the line's locations, since priorities are uniform from −1 to 1.
    return float(np.sqrt(gain.clip(0) * variance))


def _moves_along_line(fitted: xr.Dataset, item: np.ndarray, priority: np.ndarray) -> list[Pin]:
    """Sends the item's write to the place fitted for `priority`: by the best head, and any other with a good line."""
    moves = []
    for head in fitted.write_head.values.tolist():
        fit = fitted.sel(write_head=head)
        if head == fitted.best_head or fit.r2.sel(fit="line") >= FITS_WELL:
            place = (fit.intercept.item() + fit.slope.item() * priority).round().astype(int) % fit.sizes["location"]
            moves.append(Pin("write_weights", place, head=head, step=item[:, None] + fit.lag.item()))
    return moves


def _gives_neighbour(model: Machine, batch: Episodes) -> float:
    """How often the first answer turns into the item that came just after it, or just before, with no read shift."""
    vectors, unshifted = batch.truth["vectors"], without(model, "read-shift", phase=["delimiter", "output"])
    usual, given = ((answers(model, batch, *edits)[:, :1] != vectors).sum(-1).argmin(1) for edits in ([], unshifted))
    return max(float(np.mean(given - usual == way)) for way in (1, -1))


def _rank_given(
    model: Machine, batch: Episodes, item: np.ndarray, interventions: tuple[Intervention, ...]
) -> np.ndarray:
    """[episode]: the output step that is most like the item."""
    output = run_tensors(model, batch, interventions, ["output"]).traces["output"].numpy()
    vector = batch.truth["vectors"][np.arange(len(batch)), item]
    return abs(output[:, batch.during("output")[0]] - vector[:, None]).sum(-1).argmin(1)
