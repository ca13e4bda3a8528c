"""The task sizes at which an analysis runs."""

import itertools
import math
from collections.abc import Iterable, Mapping

from ntm_probe.errors import ProbeError, choose
from ntm_probe.tasks.task import Task, highest

type At = Mapping[str, int | Iterable[int]]

MAX_SIZES = 1000  # Combinations in one analysis.


def size_combinations(task: Task, at: At | None = None) -> list[dict[str, int]]:
    """Every combination of the sizes in `at`, checked. A size that is left out is at the top of its training range.

    >>> from ntm_probe.tasks import get_task
    >>> size_combinations(get_task("repeat-copy"), {"length": [5, 20]})
    [{'length': 5, 'repeats': 10}, {'length': 20, 'repeats': 10}]
    """
    if not isinstance(at or {}, Mapping):
        example = {name: [high] for name, high in task.largest_sizes.items()}
        raise ProbeError(f"at must be a dictionary of sizes, such as {example}, not {at!r}")
    choices: dict[str, list[int]] = {}
    for given, values in (at or {}).items():
        name = choose(f"{task.name} size", given, task.training_sizes)
        listed = values if isinstance(values, Iterable) else [values]
        choices.setdefault(name, []).extend(itertools.islice(listed, MAX_SIZES + 1))  # A range may be endless.
        if not choices[name] or isinstance(values, str):
            raise ProbeError(f"{name} must be a whole number or a list of them, not {values!r}")
    if math.prod(map(len, choices.values())) > MAX_SIZES:
        raise ProbeError(f"the values of {' and '.join(choices)} make more sizes than the limit of {MAX_SIZES:,}")
    combinations = []
    for values in dict.fromkeys(itertools.product(*choices.values())):
        ranges = task.size_ranges(dict(zip(choices, values, strict=True)))
        combinations.append(highest(ranges))
        task.most_steps(combinations[-1])  # Refuses an episode that is too long, before any work.
    return combinations


def far_sizes(task: Task) -> list[dict[str, int]]:
    """Each size in turn at its largest test value, with the others at the top of their training range.

    >>> from ntm_probe.tasks import get_task
    >>> far_sizes(get_task("repeat-copy"))
    [{'length': 20, 'repeats': 10}, {'length': 10, 'repeats': 20}]
    """
    largest = (size_combinations(task, {name: max(values)})[0] for name, values in task.test_sizes.items())
    return [sizes for sizes in largest if is_beyond_training(task, sizes)]


def is_beyond_training(task: Task, sizes: Mapping[str, int]) -> bool:
    return any(size > task.training_sizes[name][1] for name, size in sizes.items())
