"""Whether a seed was made with its recording's settings, and not copied in from another.

A seed is stamped with its settings. One from before version 0.3 is not, and is judged by its learning curve.
"""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from ntm_probe.errors import ProbeError
from ntm_probe.recording.format import MANIFEST
from ntm_probe.registry import NotRegistered
from ntm_probe.tasks.streams import Stream
from ntm_probe.training.settings import Settings
lazy from ntm_probe.models.machine import Machine
lazy from ntm_probe.recording.rescoring import differing_score  # It imports PyTorch, as the next does.
lazy from ntm_probe.training.scoring import fixed_episodes


def check_stamp(folder: Path, stamp: Mapping[str, Any], ours: Mapping[str, Any]) -> None:
    if stamp == ours:
        return
    try:
        theirs = Settings.from_flat(stamp).flat()  # A setting that is newer than the stamp takes its default.
    except NotRegistered:
        theirs = dict(stamp)
    except (KeyError, ProbeError) as error:
        raise ProbeError(f"{folder} is stamped with a missing or bad setting: {error}") from None
    differences = [
        f"{key} is {theirs[key]}, not {ours[key]}" for key in ours if theirs.get(key, ours[key]) != ours[key]
    ]
    if differences:
        _refuse(folder, "; ".join(differences))


def check_schedule(folder: Path, curve: pd.DataFrame, status: str, settings: Settings) -> None:
    """The settings fix when a seed is validated, and where its budget ends."""
    training, sequences = settings.training, curve["sequences"].tolist()
    if (training is None) != curve.empty:
        _refuse(folder, "it is a script" if curve.empty else "it was trained")
    if training is None:
        return
    if sequences[-1] > training.max_sequences or (status == "exhausted" and training.round_after(sequences[-1])):
        _refuse(folder, f"it ended at {sequences[-1]:,} sequences, but max_sequences is {training.max_sequences:,}")
    for earlier, later in pairwise(sequences):
        if later != (due := earlier + training.round_after(earlier)):
            _refuse(folder, f"it was validated at {later:,} sequences, not at {due:,}")
    if status == "converged" and not training.stop_early:
        _refuse(folder, "it stopped early")
    if curve["attempt"].any() and not training.restart_after:
        _refuse(folder, "it was restarted")


def check_scores(
    folder: Path, curve: pd.DataFrame, settings: Settings, seed: int, kept: Callable[[], Machine], engine: str
) -> None:
    """Under the right settings, the kept weights score the curve's best again, and the untrained ones its first."""
    if settings.training is None:  # A script is built from the recording's settings, whatever its folder holds.
        return
    task, scores = settings.task, curve["validation"]
    episodes = fixed_episodes(task, Stream.VALIDATION, settings.training.validation_episodes)
    cases = [("kept", kept(), scores.min()), ("untrained", settings.build(seed), scores.iloc[0])]
    for name, model, stored in cases:
        if math.isfinite(stored) and (found := differing_score(model, task, episodes, stored, engine)) is not None:
            _refuse(folder, f"its {name} weights scored {stored:.6g} bits, but with these they score {found:.6g}")


def _refuse(folder: Path, evidence: str) -> NoReturn:
    raise ProbeError(
        f"{folder} was made with other settings than those in {MANIFEST} ({evidence}); move it to its own recording"
    )
