"""A seed in training: all that is needed to go on, as plain data that can be sent to a worker or saved."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ntm_probe.training.schedule import TrainingSettings


class Point(NamedTuple):
    """One validation."""

    sequences: int
    training: float  # The mean cost since the last point.
    validation: float  # The task's score.
    attempt: int


@dataclass
class SeedState:
    seed: int
    status: str = "training"  # And then "converged", "exhausted" (its budget) or "diverged"; or "scripted".
    seconds: float = 0.0
    attempt: int = 0
    attempt_began: int = 0  # In sequences.
    doubted: int = 0  # The first points of the curve that are passed over, since their best was not confirmed.
    engines: list[str] = field(default_factory=list)  # More than one if it was resumed on another.
    devices: list[str] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # `parameters`, `best` and the optimiser's.
    snapshots: dict[int, np.ndarray] = field(default_factory=dict)  # Parameters, by sequences.

    @property
    def sequences(self) -> int:
        return self.curve[-1].sequences if self.curve else 0

    @property
    def best(self) -> Point:
        """The point whose weights are kept."""
        points = self.curve[self.doubted :]
        return min(points, key=lambda point: point.validation if math.isfinite(point.validation) else math.inf)

    def add(self, training: float, validation: float, sequences: int, settings: TrainingSettings) -> None:
        """Takes in a validation of the present parameters, and decides whether to go on, stop or start again."""
        point = Point(sequences, training, validation, self.attempt)
        self.curve.append(point)
        if self.best is point:
            self.arrays["best"] = self.arrays["parameters"]

        attempt = [point for point in self.curve if point.attempt == self.attempt]
        scores = [point.validation for point in attempt]
        has_diverged = not (math.isfinite(validation) and np.isfinite(self.arrays["parameters"]).all())
        recent = scores[-min(settings.patience, len(self.curve) - self.doubted) :]
        is_calm = len(recent) == settings.patience and all(score < settings.converged_below for score in recent)
        is_due = 0 < settings.restart_after <= sequences - self.attempt_began
        lately = [point.validation for point in attempt if point.sequences >= sequences - settings.restart_after]
        if has_diverged:
            self.status = "diverged"
        elif settings.stop_early and is_calm:
            self.status = "converged"
        elif not settings.round_after(sequences):
            self.status = "exhausted"
        elif is_due and min(lately) >= settings.restart_above:
            self.attempt, self.attempt_began = self.attempt + 1, sequences
            del self.arrays["moments"]  # The next round begins the attempt.

    def doubt(self, settings: TrainingSettings) -> None:
        """The kept weights have failed further episodes, so the seed has not converged. It goes on if it can."""
        if settings.round_after(self.sequences):
            self.status, self.doubted, self.arrays["best"] = "training", len(self.curve) - 1, self.arrays["parameters"]
        else:
            self.status = "exhausted"

    def take_snapshot(self, wanted: int) -> None:
        """Keeps spares while training goes on, since it is not yet known where the score will fall."""
        if self.status != "diverged":
            self.snapshots[self.sequences] = self.arrays["parameters"]
        for sequences in surplus(list(self.snapshots), self.curve, wanted * (2 if self.status == "training" else 1)):
            del self.snapshots[sequences]


def surplus(taken: list[int], curve: list[Point], wanted: int) -> list[int]:
    """The snapshots to drop so that the rest are spread evenly along the learning curve. The first and last stay.

    Three quarters of the distance along the curve is the fall of the best score so far, and one quarter is time.
    """
    if len(taken) <= wanted:
        return []
    sequences, best = np.array([point.sequences for point in curve]), np.fmin.accumulate([p.validation for p in curve])
    along = 3 * (best[0] - best) / max(best[0] - best[-1], 1e-9) + sequences / sequences[-1]
    kept, dropped = list(taken), []
    while len(kept) > wanted:
        position = np.interp(kept, sequences, along)
        dropped.append(kept.pop(1 + int((position[2:] - position[:-2]).argmin())))
    return dropped
