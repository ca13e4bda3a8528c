"""The learning curves of several recordings, as one table."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ntm_probe.analysis.results import Result
from ntm_probe.errors import ProbeError
from ntm_probe.recording.store import check_one_task, differing_settings, load_all


@dataclass(frozen=True, eq=False)
class Curves(Result):
    made_by = "learning_curves"

    task: str
    score: str
    score_baseline: str
    solved_below: float
    settings: list[str]  # The columns that hold the settings in which the recordings differ.


def learning_curves(recordings: Any) -> pd.DataFrame:
    """A row for each validation of each seed, with its `recording` and the settings that differ. Scripts have none."""
    recordings = load_all(recordings)
    settings = differing_settings(recordings)
    check_one_task({name: one.scoring.name for name, one in zip(settings["recording"], recordings, strict=True)})
    curves = [one.curves.assign(recording=name) for name, one in zip(settings["recording"], recordings, strict=True)]
    if all(curve.empty for curve in curves):
        names = ", ".join(settings["recording"])
        raise ProbeError(f"there is no learning curve in {names}: nothing was trained by ntm_probe record")
    table = settings.merge(pd.concat(curve for curve in curves if not curve.empty), on="recording")
    task, varied = recordings[0].scoring, list(settings.columns.drop("recording"))
    return Curves(table, [], task.name, task.score, task.score_baseline, task.solved_below, varied).to_frame()
