"""The paper's five tasks. A new task is one file with a subclass of `Task`."""

from ntm_probe.errors import choose
from ntm_probe.tasks.copy import Copy
from ntm_probe.tasks.episodes import Episodes
from ntm_probe.tasks.ngrams import NGrams
from ntm_probe.tasks.recall import Recall
from ntm_probe.tasks.repeat_copy import RepeatCopy
from ntm_probe.tasks.sort import Sort
from ntm_probe.tasks.task import Task

__all__ = ["TASKS", "Episodes", "Task", "get_task"]

TASKS: dict[str, Task] = {task.name: task for task in (Copy(), RepeatCopy(), Recall(), NGrams(), Sort())}


def get_task(name: str) -> Task:
    """The built-in task of that name."""
    return TASKS[choose("task", name, TASKS)]
