"""The fixed episodes on which every seed and model of a task is validated and tested."""

from functools import lru_cache

import numpy as np

from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream

TEST_EPISODES = 2048


@lru_cache(maxsize=8)
def fixed_episodes(task: Task, stream: Stream, count: int) -> Episodes:
    """Episodes over the whole training range."""
    return task.generate(stream.rng(0), count, {})


def final_scores(model: Machine, task: Task, engine: str = "auto") -> dict[str, float]:
    """The mean of each measure on the test episodes, which neither training nor the choice of checkpoint has seen."""
    episodes = fixed_episodes(task, Stream.TEST, TEST_EPISODES)
    parts = (episodes[start : start + 256] for start in range(0, TEST_EPISODES, 256))
    logits = np.concatenate([run_tensors(model, part, keep=["logits"], engine=engine)[0]["logits"] for part in parts])
    return {
        name: float(value.mean())
        for name, value in task.score_logits(episodes, logits).items()
        if name != "first_error"
    }
