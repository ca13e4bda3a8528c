"""`summary`: which seeds learned, when, and how well."""

from typing import Any

import pandas as pd

from ntm_probe.display import with_notes
from ntm_probe.errors import ProbeError
from ntm_probe.recording.outcomes import choose_bar, in_words, seed_table, without_training
from ntm_probe.recording.store import as_list, differing_settings, is_stored, load_all
from ntm_probe.tasks import Task, get_task
lazy from ntm_probe.analysis.model_sets import ModelSet, gather_all  # Only models in memory need PyTorch.
lazy from ntm_probe.training.scoring import final_scores


def summary(recordings: Any, solved_below: float | None = None, *, task: Task | str | None = None) -> pd.DataFrame:
    """A row for each seed. With several recordings, a label and the settings that differ come first.

    A seed is `solved` if its kept weights score under the bar on the test episodes. `solved_at` is the number of
    sequences, over all attempts, at which validation first passed the bar. It is missing unless the seed is solved.
    Models in memory, or {name: models}, are given with their `task`; nothing is known of their training.
    """
    recordings = as_list(recordings)
    if all(map(is_stored, recordings)):
        opened = load_all(recordings)
        if task is not None and (other := {one.scoring.name for one in opened} - {get_task(task).name}):
            raise ProbeError(f"there is a recording of {min(other)} among these; leave out task=")
        labels, tasks = differing_settings(opened), [one.scoring for one in opened]
        tables = [seed_table(one, choose_bar(solved_below, one.scoring)) for one in opened]
    else:
        model_sets = gather_all(recordings, task, solved_below=solved_below)
        labels, tasks = pd.DataFrame({"recording": [one.name for one in model_sets]}), [one.task for one in model_sets]
        tables = [seeds_of(one, choose_bar(solved_below, one.task)) for one in model_sets]
    notes = [
        f"{label}: {in_words(table, scoring, choose_bar(solved_below, scoring))}"
        for label, scoring, table in zip(labels["recording"], tasks, tables, strict=True)
    ]
    rows = pd.concat(tables, keys=labels.index).droplevel(1)
    return with_notes((labels.join(rows) if len(tables) > 1 else rows).reset_index(drop=True), notes)


def seeds_of(model_set: ModelSet, bar: float) -> pd.DataFrame:
    """The summary of one set of models."""
    if model_set.recording:
        return seed_table(model_set.recording, bar)
    rows = [{"seed": member.seed, **final_scores(member.model, model_set.task)} for member in model_set.members]
    return without_training(pd.DataFrame(rows).assign(status="in memory"), model_set.task, bar)
