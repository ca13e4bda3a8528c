"""How a seed is trained: the settings, and what follows from them at each point of a run."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from ntm_probe.errors import ProbeError
from ntm_probe.models.settings import Group
from ntm_probe.tasks import Task


class TrainingSettings(Group):
    """The optimiser, the schedule and when to stop."""

    optimiser: Literal["adam", "rmsprop"] = "adam"
    """Adam with the gradient's norm clipped, or the paper's RMSProp with each component clipped."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """The highest learning rate."""
    batch: int = Field(default=4, ge=1, le=1000)
    """Episodes in each update. They share their sizes."""
    clip: float = Field(default=10.0, gt=0)
    """The limit on the gradient of an episode's mean cost in bits."""
    square_decay: float = Field(default=0.999, ge=0, lt=1)
    """How slowly Adam's mean of squared gradients forgets (β₂)."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Adam's decoupled weight decay."""
    max_sequences: int = Field(default=20_000, ge=0, le=100_000_000)
    """The budget of training episodes for a seed, over all its attempts. 0 records an untrained model."""
    hold: float = Field(default=0.5, ge=0, le=1)
    """The share of the budget for which the rate is held. It then falls linearly to 0."""
    curriculum: int = Field(default=0, ge=0)
    """The sequences over which the largest size grows to that of the training range. 0 starts at the full range."""
    curriculum_size: str = "all"
    """The task size that the curriculum grows, or all."""
    validate_every: int = Field(default=1000, ge=1, le=1000)
    """Sequences between validations, rounded down to whole batches."""
    validation_episodes: int = Field(default=128, ge=1, le=4096)
    """Fixed episodes, over the full training range, on which the checkpoint is chosen."""
    stop_early: bool = True
    """Stop once the seed has converged."""
    converged_below: float = Field(default=0.01, ge=0)
    """A seed has converged when its validation score stays below this many bits."""
    patience: int = Field(default=3, ge=1)
    """The validations in a row for which it must stay there."""
    restart_after: int = Field(default=0, ge=0)
    """Sequences after which a stuck attempt starts again from new weights. 0 never restarts."""
    restart_above: float = Field(default=1.0, ge=0)
    """An attempt is stuck if its validation score has never been below this many bits."""

    @model_validator(mode="after")
    def _check_batch(self) -> Self:
        if 0 < self.max_sequences < self.batch:
            raise ProbeError(f"max_sequences is {self.max_sequences}, which is less than one batch of {self.batch}")
        return self

    def round_after(self, sequences: int) -> int:
        """The number of sequences from here to the next validation: whole batches, and 0 once the budget is spent."""
        return min(max(self.validate_every, self.batch), self.max_sequences - sequences) // self.batch * self.batch

    def rate_at(self, sequences: int) -> float:
        left = 1 - sequences / self.max_sequences
        return self.learning_rate * (1 if left >= 1 - self.hold else left / (1 - self.hold))

    def sizes_at(self, task: Task, sequences: int) -> dict[str, tuple[int, int]]:
        """The ranges that the curriculum narrows, `sequences` into an attempt."""
        if sequences >= self.curriculum:
            return {}
        grown, ranges = (sequences + self.round_after(0)) / self.curriculum, {}
        for name, (low, high) in task.training_sizes.items():
            if self.curriculum_size in ("all", name):
                least = task.smallest_sizes.get(name, 1)
                largest = min(least + math.ceil((high - least) * grown), high)
                ranges[name] = min(low, largest), largest
        return ranges
