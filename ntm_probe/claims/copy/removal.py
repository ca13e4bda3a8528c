"""Claims of the form "without this, long copies fail"."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import HOLDS, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Cost, Finding
from ntm_probe.claims.copy.layout import locations, usual_length
from ntm_probe.claims.panels import Lines
from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Task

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
        """[removed, length]: the share of wrong bits. All conditions run on the same episodes."""
        short = usual_length(model)
        long = int(np.clip(locations(model) * 15 // 16, short + 2, 120))
        lengths, names = [short, round((short * long) ** 0.5), long], ["nothing", *self.removed]
        vectors = task.sample(episodes, length=long).truth["vectors"]

        def per_bit(chosen: np.ndarray) -> np.ndarray:
            """[removed, length, episode], from one batch."""
            condition, length, episode = (index.ravel() for index in np.meshgrid(names, lengths, chosen, indexing="ij"))
            batch = task.build({"length": length}, {"vectors": vectors[episode]})
            edits = [edit for name in self.removed for edit in without(model, name, episode=condition == name)]
            logits = run_tensors(model, batch, edits, ["logits"]).traces["logits"].numpy()
            shares = task.score_logits(batch, logits)["wrong_bits"] / (length * task.data_bits)
            return shares.reshape(len(names), len(lengths), -1)

        parts = [per_bit(chosen) for chosen in np.split(np.arange(episodes), range(AT_ONCE, episodes, AT_ONCE))]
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
