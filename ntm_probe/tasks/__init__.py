"""The tasks. Each is one file with a subclass of `Task`, and all that is known about the task is in that file."""

import pkgutil
from importlib import import_module

from ntm_probe import registry
from ntm_probe.errors import ProbeError
from ntm_probe.tasks.episodes import Episodes
from ntm_probe.tasks.task import Task

__all__ = ["Episodes", "Task", "get_task"]

for _file in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_file.name}")


def get_task(task: str | Task | type[Task]) -> Task:
    """The task of that name. A task passes through, and its class gives one."""
    if isinstance(task, str):
        return registry.look_up("task", task)
    if getattr(task, "registered_as", None) != "task":
        raise ProbeError(f'expected a Task or its name, such as "copy", not a {type(task).__name__}')
    return registry.instance(task)
