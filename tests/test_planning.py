"""Where `record` sends its work. The workers here are threads that only note what they were asked."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ntm_probe.recording import jobs
from ntm_probe.recording.cells import open_cell
from ntm_probe.recording.dispatch import Job, run_errands
from ntm_probe.recording.planning import Work, make_plans
from ntm_probe.recording.workers import Pool
from ntm_probe.training.settings import resolve


def worker():
    return threading.current_thread().name.partition("_")[0]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2, "cpu") as cores, ThreadPoolExecutor(1, "cuda") as card:
        yield Pool(cores, card, lambda: 2)


@pytest.mark.parametrize(
    "seeds, changes, engine, device, has_gpu, expected",
    [
        (100, {}, "auto", "auto", True, "cuda"),
        (100, {}, "auto", "auto", False, "cpu"),
        (100, {}, "auto", "cpu", True, "cpu"),
        (100, {}, "torch", "auto", True, "cpu"),
        (100, {"max_sequences": 100}, "auto", "auto", True, "cpu"),
        (100, {"model": "scripted-rewind"}, "auto", "auto", True, "cpu"),
        (2, {"max_sequences": 10**7}, "auto", "auto", True, "cpu"),
        (2, {"model": "lstm"}, "auto", "auto", True, "cuda"),
        (1, {}, "auto", "cuda", True, "cuda"),
    ],
)
def test_auto_takes_a_gpu_for_wide_and_long_work(
    pool, tmp_path, monkeypatch, seeds, changes, engine, device, has_gpu, expected
):
    monkeypatch.setattr(jobs, "has_fused_gpu", lambda settings: has_gpu)
    monkeypatch.setattr(jobs, "rehearse", lambda settings, count, engine, device: (device, worker(), count))
    work = Work(open_cell(tmp_path, resolve("copy", changes), 0, None, None), list(range(seeds)), [])
    assert make_plans(pool, [work], engine, device) == [(expected, expected, seeds)]


def test_seeds_are_finished_on_the_cores_while_the_gpu_goes_on(pool):
    all_at_once, ran_on = threading.Barrier(3, timeout=30), []

    def meet():
        all_at_once.wait()
        return worker()

    def finish():
        ran_on.append((yield Job(meet, ())))

    def train():
        yield finish()
        yield finish()
        ran_on.append((yield Job(meet, (), "cuda")))

    run_errands(pool, [train()])
    assert sorted(ran_on) == ["cpu", "cpu", "cuda"]
