"""How far an n-gram model is from the Bayes estimator: overall, by position in the episode, and by count seen."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ntm_probe import statistics
from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.scores import batches, score_batches
from ntm_probe.errors import ProbeError
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task, ngrams
from ntm_probe.tasks.task import Arrays

MARGIN = 0.5  # Bits per sequence.
POSITION_BINS = 5
COUNT_BINS = {"0": 0, "1": 1, "2": 2, "3–4": 3, "5–8": 5, "9–16": 9, "17+": 17}  # By the lowest count in each.
DECIMALS = 6  # Below this, a divergence is rounding error.


def excess_by_group(model: Machine, task: Task, given: Iterable[Episodes], sizes: Mapping[str, int]) -> xr.DataArray:
    """[group, episode]: the cost above Bayes, in bits per sequence, if all steps were like those of the group.

    The coordinate `by` says whether a group is "overall", a range of "position" or a range of "count" seen.
    """
    if not isinstance(task, ngrams.NGrams):
        raise ProbeError(f"only ngrams has a Bayes estimator to compare with, not {task.name}")
    positions = np.arange(ngrams.ORDER, task.size_ranges(sizes)["length"][1])  # Of the bit that is predicted.
    spans = np.array_split(positions, min(POSITION_BINS, len(positions)))

    def measure(batch: Episodes, logits: np.ndarray) -> Arrays:
        position = np.digitize(np.arange(batch.steps) + 1, [span[0] for span in spans]) - 1
        count = np.digitize(ngrams.counts(batch).sum(-1), list(COUNT_BINS.values())) - 1
        groups = [True, *(position == n for n in range(len(spans))), *(count == n for n in range(len(COUNT_BINS)))]
        member = np.stack([batch.scored & group for group in groups], -1)
        return {"excess": np.einsum("es,esg->eg", ngrams.excess_cost(batch, logits), member), "steps": member.sum(1)}

    scores = score_batches(model, given, measure=measure)
    share = scores["steps"].sum(0) / scores["steps"][:, 0].sum()
    names = ["overall", *(f"position {span[0]}–{span[-1]}" for span in spans), *(f"count {n}" for n in COUNT_BINS)]
    met = np.array(names)[share > 0]
    excess = (scores["excess"][:, share > 0] / share[share > 0]).round(DECIMALS)
    coords = {"group": met, "by": ("group", [name.split()[0] for name in met]), "steps": ("group", share[share > 0])}
    return xr.DataArray(excess.T, coords, ("group", "episode"), "excess_cost").rename(steps="share_of_steps")


def compare_to_bayes(
    source: Source,
    task: Task | str | None = None,
    *,
    margin: float = MARGIN,
    length: int | None = None,
    episodes: int = 256,
    all_seeds: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Paired and equivalence tests against Bayes, over the solved seeds, for each group of `excess_by_group`.

    `effect`, `low` and `high` are the median seed's excess and its 95% interval. `p` tests that it is 0, `p_beyond`
    that it is `margin`, and `p_within` is small when it lies within `margin`. Each has Holm's correction among the
    groups of its kind. `excess_cost` has every seed. `options` are `checkpoint`, `set`, `solved_below` and `device`.
    """
    statistics.equivalence([], margin)  # Refuses a bad margin before the work.
    model_set = gather(source, task, **options)
    if len({member.seed for member in model_set.members}) < len(model_set.members):
        raise ProbeError("snapshots of one seed are not independent; choose one checkpoint")
    sizes = {} if length is None else {"length": length}
    room = limits.check_scores([model_set], 1, episodes)

    def measure(member: SeedModel) -> xr.DataArray:
        return excess_by_group(member.model, model_set.task, batches(model_set.task, episodes, sizes), sizes)

    each = parallel_map(measure, model_set.members, room)
    excess = xr.concat(each, "seed", coords="minimal", compat="override", join="exact").assign_coords(
        seed=[member.seed for member in model_set.members],
        counted=("seed", [all_seeds or member.is_evidence for member in model_set.members]),
    )
    groups = excess.isel(seed=excess.counted.values).transpose("group", ...).values
    estimates = [statistics.paired(group) for group in groups]
    columns: dict[str, Any] = {name: [getattr(one, name) for one in estimates] for name in ("effect", "low", "high")}
    columns["finding"] = [
        {"above": "beyond the margin", "below": "within the margin", None: "undecided"}[one.side(margin)]
        for one in estimates
    ]
    uncorrected = {
        "p": [one.p for one in estimates],
        "p_beyond": [statistics.paired(group, null=margin).p for group in groups],
        "p_within": [statistics.equivalence(group, margin).p for group in groups],
    }
    for name, values in uncorrected.items():
        kinds = (np.array(values)[excess.by.values == kind] for kind in dict.fromkeys(excess.by.values))
        columns[name] = np.concatenate([statistics.holm(family) for family in kinds])
    left_out = int((~excess.counted).sum())
    notes = [estimates[0].note, f"Unsolved seeds are shown but not counted: {left_out}." if left_out else ""]
    return xr.Dataset(
        {name: ("group", values) for name, values in columns.items()} | {"excess_cost": excess.mean("episode")},
        attrs={"name": model_set.name, "margin": margin, "notes": [note for note in notes if note]},
    )
