"""What a probe can look for, and the baselines that it has to beat. Each is an array [episode, step, ...]."""

import numpy as np

from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.task import Quantity


def steps(episodes: Episodes) -> np.ndarray:
    return np.broadcast_to(np.arange(episodes.steps), episodes.valid.shape)


def targets_of(task: Task) -> dict[str, Quantity]:
    """The named targets of a task, beside the hook points. Text is a category, and is empty where it has no value."""

    def size(name: str) -> Quantity:
        return lambda episodes: np.broadcast_to(episodes.sizes[name][:, None], episodes.valid.shape)

    return {
        "step": steps,
        "phase": lambda episodes: np.array([*task.phases, ""])[episodes.phase],
        "target": lambda episodes: np.where(episodes.scored[..., None], episodes.target, np.nan),
        **{name: size(name) for name in task.training_sizes},
        **task.probe_targets(),
    }


def baselines_of(task: Task) -> dict[str, Quantity]:
    """What a model could know without holding the target: the time, the present input, and cheap summaries."""
    return {
        "step": lambda episodes: np.stack([steps(episodes), np.log1p(steps(episodes))], -1),
        "input": lambda episodes: episodes.input,
        **task.probe_baselines(),
    }
