"""Claims of the form "without this, long copies fail"."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import xarray as xr

from ntm_probe.analysis.scores import measure_bits, one_batch
from ntm_probe.claims.answers import HOLDS, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Cost, Finding
from ntm_probe.claims.copy.layout import locations, usual_length
from ntm_probe.claims.panels import Lines
from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Task
from ntm_probe.tasks.episodes import concatenate

HARM = 0.05  # In added errors per bit, where chance is 0.5.
WORKS = (1 - HOLDS) / 2  # The most errors per bit in a copy that counts as working.
EVERY_LENGTH = "needed-at-every-length"
AT_ONCE = 32  # Episodes in a batch, which holds each of them in every condition and at every length.


class Removal(Claim):
    """The error per bit at three lengths, intact and with each of the `removed` mechanisms taken away."""

    removed: Sequence[str]
    mechanism = "needed-when-long"
    variants = {EVERY_LENGTH: "long copies fail without it, and so do those of the training lengths"}
    episodes, scores_intact = 16, True
    cost = Cost(steps=241)
    figure = (Lines("error", "length", "errors per bit", "without {}", "removed"),)

    def errors(self, model: Machine, task: Task, episodes: int) -> xr.DataArray:
        """[removed, length]: the share of wrong bits. At each length, all conditions run the episodes of `evaluate`."""
        short = usual_length(model)
        long = int(np.clip(locations(model) * 15 // 16, short + 2, 120))
        lengths, names = [short, round((short * long) ** 0.5), long], ["nothing", *self.removed]
        by_length = [one_batch(task, episodes, {"length": length}) for length in lengths]

        def per_bit(chosen: slice) -> np.ndarray:
            """[removed, length, episode], from one batch."""
            once = concatenate([own[chosen] for own in by_length])
            batch, condition = concatenate([once] * len(names)), np.repeat(names, len(once))
            edits = [edit for name in self.removed for edit in without(model, name, episode=condition == name)]
            logits = run_tensors(model, batch, edits, ["logits"]).traces["logits"].numpy()
            return measure_bits(batch, logits)["wrong_share"].reshape(len(names), len(lengths), -1)

        parts = [per_bit(slice(start, start + AT_ONCE)) for start in range(0, episodes, AT_ONCE)]
        return xr.DataArray(np.concatenate(parts, -1).mean(-1), {"removed": names, "length": lengths})

    def summarise(self, error: xr.DataArray, deciding: xr.DataArray) -> xr.Dataset:
        """The deciding numbers, given the error [length] under the removal that decides the claim."""
        intact, removed = error.to_numpy()[0], deciding.to_numpy()
        # A removal can be seen to harm only a copy that works, so the middle length stands in where the longest fails.
        long = -1 if intact[-1] <= WORKS else 1
        numbers = {
            "short": error.length.item(0),
            "long": error.length.item(long),
            "intact_short": intact[0],
            "intact_long": intact[long],
            "removed_short": removed[0],
            "removed_long": removed[long],
            "added_when_long": removed[long] - intact[long],
        }
        return xr.Dataset(numbers | {"error": error})

    @abstractmethod
    def if_harmless(self, measured: xr.Dataset) -> str:
        """The mechanism of a model that copies as well without."""

    def judge(self, measured: xr.Dataset) -> Finding:
        added_short, added_long = float(measured.removed_short - measured.intact_short), float(measured.added_when_long)
        score = 2 * added_long
        if max(measured.intact_short, measured.intact_long) > WORKS:
            return Finding(FAILS, score)
        if added_long < HARM:
            return Finding(self.if_harmless(measured) if added_short < HARM else OTHER, score)
        if added_short >= HARM:
            return Finding(EVERY_LENGTH, score)
        return Finding(self.mechanism if added_long - added_short >= HARM else OTHER, score)
