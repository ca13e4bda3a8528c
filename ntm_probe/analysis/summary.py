"""`summary`: which seeds learned, when, and how well."""

import math
from collections.abc import Iterable

import pandas as pd

from ntm_probe.analysis.results import Result
from ntm_probe.errors import ProbeError
from ntm_probe.recording.store import Recording, Source, differing_settings, load_all
from ntm_probe.training.settings import SAVED


def summary(recordings: Source | Iterable[Source], solved_below: float | None = None) -> pd.DataFrame:
    """A row for each seed. With several recordings, a label and the settings that differ come first.

    A seed is `solved` if its kept weights score under the bar on the test episodes. `solved_at` is the number of
    sequences, over all attempts, at which validation first passed the bar. It is missing unless the seed is solved.
    """
    if solved_below is not None and not 0 < solved_below < math.inf:
        raise ProbeError(f"solved_below must be a number of bits above 0, not {solved_below}")
    opened = load_all(recordings)
    tables = [_seeds(recording, solved_below or recording.scoring.solved_below) for recording in opened]
    labels = differing_settings(opened)
    notes = [
        f"{label}: {_sentence(recording, table, solved_below or recording.scoring.solved_below)}"
        for label, recording, table in zip(labels["recording"], opened, tables, strict=True)
    ]
    result = pd.concat(tables, keys=labels.index).droplevel(1)
    result = (labels.join(result) if len(opened) > 1 else result).reset_index(drop=True)
    result.attrs["notes"] = notes
    return Result.of(result)


def _seeds(recording: Recording, bar: float) -> pd.DataFrame:
    table, curves = recording.outcomes, recording.curves
    table["solved"] = table[recording.scoring.score] < bar
    passed = table["seed"].map(curves[curves["validation"] < bar].groupby("seed")["sequences"].min())
    # Validation has fewer episodes than the test, so it can just miss a bar that the kept weights pass.
    table["solved_at"] = passed.fillna(table["kept_at"]).where(table["solved"]).astype("Int64")
    if recording.flat_settings["recipe"] == SAVED:  # Nothing is known of their training.
        unknown = ["solved_at", "sequences", "seconds", "attempts"]
        table[unknown] = pd.DataFrame(pd.NA, table.index, unknown, "Int64")
    scores = list(dict.fromkeys(["cost", "wrong_bits", recording.scoring.score]))
    return table[["seed", "solved", "solved_at", *scores, "sequences", "seconds", "attempts", "status"]]


def _sentence(recording: Recording, table: pd.DataFrame, bar: float) -> str:
    score = f"above {recording.scoring.score_baseline}" if recording.scoring.score_baseline else "a sequence"
    sentence = f"{table['solved'].sum()} of {len(table)} seeds solved (under {bar:g} bit{'s' * (bar != 1)} {score})"
    median = table["solved_at"].astype(float).fillna(math.inf).median()  # An unsolved seed counts as the slowest.
    return sentence + (f", with a median of {median:,.0f} sequences." if 0 < median < math.inf else ".")
