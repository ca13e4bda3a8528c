"""The learning curves of several recordings, as one table."""

from typing import Any

import pandas as pd

from ntm_probe.analysis.cohorts import check_one_task
from ntm_probe.errors import ProbeError
from ntm_probe.recording.store import differing_settings, load_all


def learning_curves(recordings: Any) -> pd.DataFrame:
    """A row for each validation of each seed, with its `recording` and the settings that differ. Scripts have none."""
    recordings = load_all(recordings)
    settings = differing_settings(recordings)
    check_one_task({name: one.scoring for name, one in zip(settings["recording"], recordings, strict=True)})
    curves = [one.curves.assign(recording=name) for name, one in zip(settings["recording"], recordings, strict=True)]
    if all(curve.empty for curve in curves):
        raise ProbeError(f"there is no learning curve in {', '.join(settings['recording'])}: nothing was trained")
    table = settings.merge(pd.concat(curve for curve in curves if not curve.empty), on="recording")
    task = recordings[0].scoring
    table.attrs = {
        "task": task.name,
        "score": task.score,
        "solved_below": task.solved_below,
        "settings": list(settings.columns.drop("recording")),
    }
    return table
