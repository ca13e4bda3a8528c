import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ntm_probe import ProbeError, get_task
from ntm_probe.registry import registered
from ntm_probe.tasks import ngrams
from ntm_probe.tasks.copy import count_slips
from ntm_probe.tasks.streams import Stream

TASKS = registered("task")
seeded = settings(derandomize=True, deadline=None, max_examples=15)
seeds = st.integers(0, 2**32)


def each_episode(name, seed, **sizes):
    """Every episode's sizes, input and scored targets, without padding."""
    episodes = get_task(name).sample(5, seed, **sizes)
    for index in range(5):
        own = {key: int(size[index]) for key, size in episodes.sizes.items()}
        yield own, episodes.input[index, episodes.valid[index]], episodes.target[index, episodes.scored[index]]


@given(seeds)
@seeded
def test_copy(seed):
    for sizes, inputs, target in each_episode("copy", seed):
        length = sizes["length"]
        assert len(inputs) == 2 * length + 1
        assert (target == inputs[:length, :8]).all()
        assert inputs[:, 8].nonzero()[0].tolist() == [length]
        assert not inputs[length:, :8].any()


@given(seeds)
@seeded
def test_repeat_copy(seed):
    for sizes, inputs, target in each_episode("repeat-copy", seed):
        length, repeats = sizes["length"], sizes["repeats"]
        assert (target[:-1, :8] == np.tile(inputs[:length, :8], (repeats, 1))).all()
        assert target[:, 8].nonzero()[0].tolist() == [length * repeats] and not target[-1, :8].any()
        assert inputs[length, 9] == pytest.approx((repeats - np.arange(1, 11).mean()) / np.arange(1, 11).std())


@given(seeds)
@seeded
def test_recall(seed):
    for sizes, inputs, target in each_episode("recall", seed):
        end = 4 * sizes["items"]
        assert inputs[:, 6].nonzero()[0].tolist() == list(range(0, end, 4))
        assert inputs[:, 7].nonzero()[0].tolist() == [end, end + 4]
        items = [inputs[start : start + 3, :6].tolist() for start in range(1, end, 4)]
        assert target.tolist() == items[items.index(inputs[end + 1 : end + 4, :6].tolist()) + 1]


@given(seeds)
@seeded
def test_sort_moves_whole_vectors(seed):
    for sizes, inputs, target in each_episode("sort", seed, items=(6, 20), top=(1, 6)):
        ranked = sorted(inputs[: sizes["items"]].tolist(), key=lambda row: -row[8])
        assert target.tolist() == [row[:8] for row in ranked[: sizes["top"]]]


@given(seeds)
@seeded
def test_bayes_estimator_against_a_dictionary_of_counts(seed):
    episodes = get_task("ngrams").sample(3, seed, length=(6, 80))
    for inputs, length, estimate in zip(episodes.input, episodes.sizes["length"], ngrams.bayes(episodes), strict=True):
        bits, seen = inputs[:length, 0].astype(int).tolist(), {}
        for position in range(5, length):
            count = seen.setdefault(tuple(bits[position - 5 : position]), [0, 0])
            assert estimate[position - 1] == pytest.approx((count[1] + 0.5) / (sum(count) + 1))
            count[bits[position]] += 1


def test_bayes_cost_and_the_excess_over_it():
    task = get_task("ngrams")
    episodes = task.sample(4000)
    assert (episodes.scored.sum(1) == 195).all()
    best = ngrams.bayes(episodes)[..., None]
    bayes = task.measure(episodes, np.log(best / (1 - best)))
    assert bayes["cost"].mean() == pytest.approx(128.3, abs=2)  # The standard error is 0.6.
    assert bayes["cost"].std() == pytest.approx(36, abs=2)
    assert bayes["excess_cost"].max() < 1e-9
    timid = task.measure(episodes, 0.7 * np.log(best / (1 - best)))
    assert timid["excess_cost"].mean() == pytest.approx((timid["cost"] - bayes["cost"]).mean(), abs=0.25)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_padding_and_unscored_steps_never_count(task):
    episodes = task.sample(16, **{name: (6, 9) for name in task.training_sizes if name != "top"})
    logits = np.random.default_rng(0).normal(size=episodes.target.shape)
    spoiled = np.where(episodes.scored[..., None], logits, 50.0)
    np.testing.assert_equal(task.measure(episodes, spoiled), task.measure(episodes, logits))
    assert not episodes.valid.all() and not episodes.input[~episodes.valid].any()


def test_worked_scores():
    task = get_task("copy")
    episodes = task.sample(2, length=4)
    logits = np.log(3) * (2 * episodes.target - 1)  # Each bit is right with probability ¾.
    logits[1, 7, :2] *= -1
    scores = task.measure(episodes, logits)
    assert scores["cost"] == pytest.approx([-32 * np.log2(0.75), -30 * np.log2(0.75) + 2 * 2])
    np.testing.assert_equal(
        [scores[name] for name in ("wrong_bits", "exact", "first_error")], [[0, 2], [1, 0], [np.nan, 2]]
    )


def test_slips():
    vectors = get_task("copy").sample(1, length=40).truth["vectors"][0]
    one_bad, order = vectors.copy(), np.arange(40)
    one_bad[7] ^= 1
    repeated, skipped = np.insert(order, 10, 9)[:40], np.append(np.delete(order, 20), 0)
    answers = np.stack([vectors, one_bad, vectors[repeated], vectors[skipped], vectors[repeated][skipped]])
    assert count_slips(answers, np.stack([vectors] * 5), np.full(5, 40)).tolist() == [0, 0, 1, 1, 2]


@given(seeds)
@seeded
def test_slips_are_those_of_a_cheapest_alignment(seed):
    rng, length = np.random.default_rng(seed), np.array([7, 7, 6, 3])
    vectors = rng.integers(0, 2, (4, 7, 8))
    moved = (np.arange(7) - np.sort(rng.integers(-1, 2, (4, 7)))).clip(0, 6)
    answers = np.take_along_axis(vectors, moved[..., None], 1) ^ (rng.random(vectors.shape) < 0.05)
    for answer, items, count, found in zip(
        answers, vectors, length, count_slips(answers, vectors, length, 1), strict=True
    ):
        paths = np.array(list(itertools.product([-1, 0, 1], repeat=count)))
        source, slips = np.arange(count) - paths, np.abs(np.diff(paths, prepend=0)).sum(1)
        wrong = np.where((source >= 0) & (source < count), (answer[:count] != items[source % count]).sum(-1), 4)
        price = wrong.sum(1) + 6 * slips
        assert found in slips[price == price.min()]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_episodes_depend_on_the_seed_and_the_stream_alone(task):
    assert (task.sample(8, 3).input == task.sample(8, 3).input).all()
    batches = [task.generate(stream.rng(3), 8, {}).input.tobytes() for stream in Stream] + [
        task.sample(8, 4).input.tobytes()
    ]
    assert len(set(batches)) == len(batches)


@pytest.mark.parametrize(
    ("task", "sizes", "message"),
    [
        ("copy", {"lenght": 3}, "did you mean 'length'"),
        ("copy", {"length": 0}, "from 1 to"),
        ("copy", {"length": 2.5}, "whole number"),
        ("recall", {"items": 1}, "from 2 to"),
        ("sort", {"items": 5, "top": 6}, "at most items"),
        ("repeat-copy", {"length": 90_000, "repeats": 90_000}, "limit"),
    ],
)
def test_bad_sizes(task, sizes, message):
    with pytest.raises(ProbeError, match=message):
        get_task(task).sample(1, **sizes)


@pytest.mark.parametrize(("name", "end"), [("stack", -1), ("queue", 0)])
@given(seed=seeds)
@seeded
def test_stack_and_queue_pop_as_a_list_does(name, end, seed):
    for sizes, inputs, target in each_episode(name, seed):
        held, popped = [], []
        for *bits, push, pop in inputs.tolist():
            assert push + pop == 1 and (push or not any(bits))
            if push:
                held.append(bits)
            else:
                popped.append(held.pop(end))
        assert not held and len(popped) == sizes["pushes"] and target.tolist() == popped


def test_every_order_of_pushes_and_pops_is_as_likely():
    moves = get_task("stack").sample(14_000, pushes=4).truth["moves"]
    counts = np.unique(moves, axis=0, return_counts=True)[1]
    assert len(counts) == 14  # The fourth Catalan number.
    assert abs(counts - 1000).max() < 4 * 1000**0.5


@given(seeds)
@seeded
def test_copy_series(seed):
    for sizes, inputs, target in each_episode("copy-series", seed):
        start, expected = 0, []
        for delimiter in inputs[:, 8].nonzero()[0]:
            length = delimiter - start
            assert 1 <= length <= 5 and not inputs[delimiter + 1 : delimiter + 1 + length].any()
            expected += inputs[start:delimiter, :8].tolist()
            start = delimiter + 1 + length
        assert start == len(inputs) and inputs[:, 8].sum() == sizes["problems"] and target.tolist() == expected
