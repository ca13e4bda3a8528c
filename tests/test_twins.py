"""Episodes of another size, which keep all that they can of the old ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ntm_probe import ProbeError, get_task
from ntm_probe.tasks.twins import other_sizes

REPEAT = get_task("repeat-copy")
SIZES = [
    (get_task(task), size)
    for task in ("copy", "repeat-copy", "recall", "ngrams", "sort", "stack", "queue", "copy-series")
    for size in get_task(task).training_sizes
]


def test_other_repeats_change_only_the_count_and_the_answer():
    episodes = REPEAT.sample(6, length=(1, 4), repeats=3)
    twins = episodes.changed(repeats=np.arange(1, 7))
    assert_array_equal(twins.truth["vectors"], episodes.truth["vectors"])
    assert_array_equal(twins.during("output").sum(1), episodes.sizes["length"] * np.arange(1, 7))
    assert_array_equal(twins.changed(repeats=3).input, episodes.input)
    inverted = episodes.changed(Repeats=2, vectors=1 - episodes.truth["vectors"])
    assert_array_equal(inverted.input[:, 0, :8], 1 - episodes.input[:, 0, :8])


def test_another_length_keeps_the_shared_items_and_draws_the_rest():
    episodes = get_task("copy").sample(200, length=(1, 8))
    old, new = episodes.truth["vectors"], episodes.changed(length=5).truth["vectors"]
    is_shared = np.arange(5) < episodes.sizes["length"][:, None]
    assert_array_equal(new[is_shared], old[:, :5][is_shared])
    assert new[~is_shared].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("task", "size"), SIZES, ids=str)
def test_any_size_of_any_task_gives_episodes_that_the_task_could_have_drawn(task, size):
    episodes = task.sample(12)
    other = other_sizes(episodes, size, np.random.default_rng(0))
    twins = episodes.changed(**{size: other})
    assert (other != episodes.sizes[size]).all() and (twins.sizes[size] == other).all()
    assert twins.scored.any(1).all() and (twins.input[twins.shown][:, : task.data_bits] <= 1).all()
    assert_array_equal(twins.input[:, 0], episodes.input[:, 0])
    if task.name != "copy-series":  # Its problems have lengths of their own.
        fresh = task.build(twins.sizes, task.draw(np.random.default_rng(0), **twins.sizes))
        assert_array_equal(twins.scored.sum(1), fresh.scored.sum(1))
    assert_array_equal(episodes.changed(**episodes.sizes).input, episodes.input)


def test_what_each_task_keeps():
    recall = get_task("recall").sample(64, items=6)
    query, shorter = recall.truth["query"], recall.changed(items=4).truth["query"]
    assert (shorter[query < 3] == query[query < 3]).all() and shorter.max() == 2
    ngrams = get_task("ngrams").sample(3, length=30)
    assert_array_equal(ngrams.changed(length=60).input[:, :30], ngrams.input)
    series = get_task("copy-series").sample(8, problems=2)
    assert_array_equal(series.changed(problems=4).input[:, : series.steps][series.valid], series.input[series.valid])
    moves = get_task("stack").sample(16, pushes=8).changed(pushes=3).truth["moves"]
    assert (moves.cumsum(1) >= 0).all() and not moves.sum(1).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"repeats": 0}, "repeats must be a whole number from 1"),
        ({"repeats": 2.5}, "not 2.5"),
        ({"repeats": [1, 2]}, "one for each of 3 episodes"),
        ({"repeats": 90_000}, "limit"),
        ({"repeat": 2}, "did you mean 'repeats'"),
    ],
)
def test_a_bad_size_is_refused(changes, message):
    with pytest.raises(ProbeError, match=message):
        REPEAT.sample(3, length=5).changed(**changes)
