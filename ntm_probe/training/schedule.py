"""How a seed is trained: the settings, and what follows from them at each point of a run."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from ntm_probe.errors import ProbeError
from ntm_probe.models.settings import Group
from ntm_probe.tasks import Task


class TrainingSettings(Group):
    """The optimiser, the schedule and when to stop."""

    optimiser: Literal["adam", "soap", "rmsprop"] = "adam"
    """Adam, or Adam along each matrix's eigenvectors, with the norm clipped; or the paper's RMSProp."""
    soap_after: int = Field(default=0, ge=0)
    """Sequences of an attempt for which SOAP is still plain Adam, which leaves the first plateau sooner."""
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
    shrink_size: str = "none"
    """A task size that is at first drawn from its smallest up. Over the budget, that floor rises to the task's."""
    small_memory: int = Field(default=0, ge=0)
    """Locations to train with, if fewer than the model's. They teach tidy writes. Validation always has them all."""
    whole_memory_every: int = Field(default=2, ge=0)
    """With a small memory, one batch in this many still has all the locations. With 0, none does."""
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
    confirmations: int = Field(default=0, ge=0, le=100)
    """Mock tests that the kept weights must pass, at half the task's bar, before a seed stops as converged."""
    restart_after: int = Field(default=0, ge=0)
    """Sequences after which a stuck attempt starts again from new weights. 0 never restarts."""
    restart_above: float = Field(default=1.0, ge=0)
    """An attempt is stuck if its validation score has not been below this many bits for `restart_after` sequences."""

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

    def turns_of_whole_memory(self, batches: int) -> list[bool]:
        """Which of a round's batches have all the locations, if there is a small memory."""
        every = self.whole_memory_every
        return [every > 0 and (batch + 1) % every == 0 for batch in range(batches)]

    def sizes_at(self, task: Task, sequences: int) -> dict[str, tuple[int, int]]:
        """The range of each size, `sequences` into an attempt."""
        ranges = {}
        for name, (low, high) in task.training_sizes.items():
            least = task.smallest_sizes.get(name, 1)
            if sequences < self.curriculum and self.curriculum_size in ("all", name):
                grown = (sequences + self.round_after(0)) / self.curriculum
                high = min(least + math.ceil((high - least) * grown), high)
            if name == self.shrink_size:
                low = least + (low - least) * sequences // max(self.max_sequences, 1)
            ranges[name] = min(low, high), high
        return ranges
