"""The fixed episodes on which every seed and model of a task is validated and tested."""

from functools import lru_cache

import numpy as np

from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.task import Arrays

TEST_EPISODES = 2048


@lru_cache(maxsize=8)
def fixed_episodes(task: Task, stream: Stream, count: int) -> Episodes:
    """Episodes over the whole training range."""
    return task.generate(stream.rng(0), count, {})


def final_scores(model: Machine, task: Task, engine: str = "auto") -> dict[str, float]:
    """The mean of each measure on the test episodes, which neither training nor the choice of checkpoint has seen."""
    scores = _scores(model, fixed_episodes(task, Stream.TEST, TEST_EPISODES), engine)
    return {name: float(value.mean()) for name, value in scores.items() if name != "first_error"}


def passes_mock_tests(model: Machine, task: Task, count: int, engine: str = "auto") -> bool:
    """Whether it stays under half the bar on that many sets like the test's, which are drawn as validation is.

    A model that fails one episode in a thousand, at a cost of thousands of bits, passes validation and fails the test.
    """
    for mock in range(count):
        episodes = task.generate(Stream.VALIDATION.rng(0, mock), TEST_EPISODES, {})
        if not _scores(model, episodes, engine)[task.score].mean() < task.solved_below / 2:
            return False
    return True


def _scores(model: Machine, episodes: Episodes, engine: str) -> Arrays:
    parts = (episodes[start : start + 256] for start in range(0, len(episodes), 256))
    logits = np.concatenate([run_tensors(model, part, keep=["logits"], engine=engine)[0]["logits"] for part in parts])
    return episodes.task.score_logits(episodes, logits)
