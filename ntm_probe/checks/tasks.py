"""The usual mistakes in a task."""

import itertools

import numpy as np

from ntm_probe.checks.faults import checking, require
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream

EPISODES = 128
LEAST_CASES = 30  # Of each value of a target, before a match with the input is more than chance.
ARRAYS = ("input", "target", "shown", "scored", "phase")
#: A trace holds a task's sizes and truth beside these, and a table holds its sizes beside these.
TAKEN = {*ARRAYS, "output", "logits", "valid", "memory", "controller", "episode", "step", "seed", "solved", "cost"}


def check_episodes(task: Task) -> None:
    """All that training relies on. `record` runs this on a user's task."""
    with checking(f"the task {task.name!r}"):
        _check_declarations(task)
        episodes = task.sample(EPISODES)
        _check_values(episodes)
        require(
            _are_same(episodes, task.sample(EPISODES)),
            "the same seed gave other episodes; draw from `rng` alone, and keep no state on the task",
        )
        for index in range(0, EPISODES, 8):
            sizes, truth = episodes[index].sizes, episodes[index].truth
            require(
                _are_same(episodes[index], task.build(sizes, truth)),
                "an episode changes when it is laid out alone, so `lay_out` is random or depends on the batch",
            )
        for end in (0, 1):
            _check_values(task.sample(2, **{name: ends[end] for name, ends in task.training_sizes.items()}))


def check_task(task: Task) -> None:
    """Also what only an analysis would meet, and a leak, which a task could have on purpose."""
    check_episodes(task)
    with checking(f"the task {task.name!r}"):
        episodes = task.sample(EPISODES)
        _check_for_leak(episodes)
        for name, values in task.test_sizes.items():
            _check_values(task.sample(2, **{name: max(values)}))
        largest = task.sample(EPISODES, **task.largest_sizes)
        for kind in task.corruptions:
            twins = task.corrupt(largest, kind, Stream.CORRUPTION.rng(0))
            require(np.array_equal(twins.phase, largest.phase), f"the corruption {kind!r} changes the phases")
            require(not _are_same(twins, largest), f"the corruption {kind!r} changes nothing")
        quantities = {**task.probe_targets(), **task.probe_baselines()}
        for name, quantity in quantities.items():
            shape = np.shape(quantity(episodes))
            require(shape[:2] == episodes.phase.shape, f"{name!r} must be [episode, step, ...], not of shape {shape}")
        for name in task.on_pages:
            require(name in quantities, f"`on_pages` names {name!r}, which is not one of its `probe_targets`")


def _check_declarations(task: Task) -> None:
    for name in ("inputs", "outputs", "data_bits", "phases", "training_sizes"):
        require(hasattr(task, name), f"it does not set `{name}`")
    require(type(task).measure is Task.measure, "training does not call `measure`; add scores in `score_logits`")
    require(0 <= task.data_bits <= task.inputs, "`data_bits` must be from 0 to `inputs`")
    require(not isinstance(task.phases, str), '`phases` must be a tuple of names, such as ("input", "output")')
    require(task.training_sizes, '`training_sizes` needs at least one size, such as {"length": (1, 10)}')
    for name, ends in task.training_sizes.items():
        require(np.shape(ends) == (2,) and ends[0] <= ends[1], f"the training size {name} must be a pair (low, high)")
    for names, count in (task.input_names, task.inputs), (task.output_names, task.outputs):
        require(all(channel in range(count) for channel in names), f"{dict(names)} names a channel that it lacks")


def _check_values(episodes: Episodes) -> None:
    task, bits = episodes.task, episodes.input[episodes.shown][:, : episodes.task.data_bits]
    for name in TAKEN.intersection([*episodes.sizes, *episodes.truth]):
        require(False, f"traces and tables already use the name {name!r}; give that size or truth another")
    for name, value in episodes.truth.items():
        require(np.shape(value)[:1] == (len(episodes),), f"the truth {name!r} must be an array [episode, ...]")
        dims = task.truth_dims.get(name, value.shape[1:])
        require(len(dims) == value.ndim - 1, f"`truth_dims` must name the {value.ndim - 1} further axes of {name!r}")
    require(np.isfinite(episodes.input).all(), "its input has NaN or infinity")
    require(((bits >= 0) & (bits <= 1)).all(), "data bits must be from 0 to 1; other numbers go in `channels`")
    require(np.isin(episodes.target, (0, 1)).all(), "targets must be bits, 0 or 1")
    require(episodes.scored.any(1).all(), "an episode has no scored step; give a phase a `target`")
    require(task.score in task.score_logits(episodes, 2 * episodes.target - 1), f"it has no score {task.score!r}")


def _check_for_leak(episodes: Episodes) -> None:
    """A target leaks if, all through a phase, a threshold on one input channel at the same step gives it."""
    task = episodes.task
    for phase, output in itertools.product(task.phases, range(task.outputs)):
        steps = episodes.scored & episodes.during(phase)
        inputs, is_one = episodes.input[steps], episodes.target[steps][:, output] > 0.5
        ones, zeros = inputs[is_one], inputs[~is_one]
        if min(len(ones), len(zeros)) >= LEAST_CASES:
            leaks = np.flatnonzero((ones.min(0) > zeros.max(0)) | (ones.max(0) < zeros.min(0)))
            for channel in leaks:
                require(False, f"in phase {phase!r}, input channel {channel} gives away the target of output {output}")


def _are_same(first: Episodes, second: Episodes) -> bool:
    """But for padding."""
    return np.array_equal(first.valid.sum(1), second.valid.sum(1)) and all(
        np.array_equal(getattr(first, name)[first.valid], getattr(second, name)[second.valid]) for name in ARRAYS
    )
