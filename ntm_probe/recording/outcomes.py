"""Which seeds of a recording count as solved, and when they got there."""

import math
from numbers import Real

import pandas as pd

from ntm_probe.errors import ProbeError
from ntm_probe.training.settings import SAVED
from ntm_probe.wording import counted
lazy from ntm_probe.recording.format import TaskFacts
lazy from ntm_probe.recording.store import Recording
lazy from ntm_probe.tasks import Task

TRAINING = ["solved_at", "sequences", "seconds", "attempts"]  # Unknown for a model that was trained elsewhere.


def choose_bar(solved_below: float | None, task: Task | TaskFacts) -> float:
    """The score under which a seed is solved: the one that was asked for, or else the task's."""
    if solved_below is None:
        return task.solved_below
    if not isinstance(solved_below, Real):
        raise ProbeError(f"solved_below must be a number of bits, not {solved_below!r}; a task is given as task=")
    if not 0 < solved_below < math.inf:
        raise ProbeError(f"solved_below must be a number of bits above 0, not {solved_below}")
    return solved_below


def seed_table(recording: Recording, bar: float) -> pd.DataFrame:
    """A row for each seed, as `summary` gives it."""
    table, curves = recording.outcomes, recording.curves
    if recording.flat_settings["recipe"] == SAVED:
        return without_training(table, recording.scoring, bar)
    table["solved"] = table[recording.scoring.score] < bar
    passed = table["seed"].map(curves[curves["validation"] < bar].groupby("seed")["sequences"].min())
    # Validation has fewer episodes than the test, so it can just miss a bar that the kept weights pass.
    table["solved_at"] = passed.fillna(table["kept_at"]).where(table["solved"]).astype("Int64")
    return table[_columns(recording.scoring)]


def without_training(scores: pd.DataFrame, task: Task | TaskFacts, bar: float) -> pd.DataFrame:
    """The same table for models of which only the scores are known."""
    table = scores.assign(solved=scores[task.score] < bar)
    table[TRAINING] = pd.DataFrame(pd.NA, table.index, TRAINING, "Int64")
    return table[_columns(task)]


def in_words(table: pd.DataFrame, task: Task | TaskFacts, bar: float) -> str:
    unit = f"above {task.score_baseline}" if task.score_baseline else "a sequence"
    sentence = f"{table['solved'].sum()} of {len(table)} seeds solved (under {counted(bar, 'bit')} {unit})"
    median = table["solved_at"].astype(float).fillna(math.inf).median()  # An unsolved seed counts as the slowest.
    return sentence + (f", with a median of {median:,.0f} sequences." if 0 < median < math.inf else ".")


def _columns(task: Task | TaskFacts) -> list[str]:
    scores = dict.fromkeys(["cost", "wrong_bits", task.score])
    return ["seed", "solved", "solved_at", *scores, "sequences", "seconds", "attempts", "status"]
