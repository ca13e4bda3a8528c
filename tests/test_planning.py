"""Where `record` sends its work. The workers here are threads that only note what they were asked."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ntm_probe import ProbeError
from ntm_probe.recording import jobs, writing
from ntm_probe.recording.cells import open_cell
from ntm_probe.recording.dispatch import Job, run_errands
from ntm_probe.recording.format import SeedManifest
from ntm_probe.recording.planning import Work, make_plans
from ntm_probe.recording.workers import Pool
from ntm_probe.training.settings import resolve
from ntm_probe.training.state import SeedState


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


@pytest.fixture
def resume(pool, tmp_path, monkeypatch):
    """Plans a recording whose seeds began in these places, each a device and an engine."""

    def plan(unfinished=(), finished=(), seeds=2, engine="auto", device="auto", has_gpu=True):
        def rehearse(settings, count, engine, device):
            if device == "cuda" and not has_gpu:
                raise ProbeError("no GPU")
            return device, engine.replace("auto", "fused")

        monkeypatch.setattr(jobs, "has_fused_gpu", lambda settings: has_gpu)
        monkeypatch.setattr(jobs, "rehearse", rehearse)
        cell = open_cell(tmp_path, resolve("copy"), 0, None, None)
        writing.prepare(tmp_path, cell.manifest)
        for seed, (where, how) in enumerate(unfinished):
            writing.save_state(tmp_path, SeedState(seed, devices=where.split("+"), engines=[how]))
        for seed, (where, how) in enumerate(finished, seeds):
            manifest = SeedManifest(seed=seed, device=where, engine=how, versions={}, traces=cell.traces, sha256={})
            writing.publish(tmp_path, seed, {"seed.json": manifest.to_bytes()})
        return make_plans(pool, [Work(cell, range(seeds), [])], engine, device)[0]

    return plan


CPU, GPU, TORCH = ("cpu", "fused"), ("cuda", "fused"), ("cpu", "torch")


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"unfinished": [GPU]}, GPU),
        ({"unfinished": [CPU], "seeds": 100}, CPU),
        ({"unfinished": [TORCH]}, TORCH),
        ({"unfinished": [("cuda", "torch")]}, ("cuda", "torch")),
        ({"unfinished": [GPU], "finished": [CPU]}, GPU),
        ({"unfinished": [GPU, ("cpu+cuda", "fused")]}, GPU),
        ({"unfinished": [GPU], "device": "cpu"}, CPU),
        ({"unfinished": [TORCH], "engine": "fused"}, CPU),
        ({"finished": [GPU]}, GPU),
        ({"finished": [CPU], "seeds": 100}, CPU),
        ({"finished": [("cuda", "torch")], "has_gpu": False}, CPU),
        ({"finished": [CPU, GPU], "seeds": 100}, GPU),
    ],
)
def test_auto_keeps_the_device_and_engine_that_the_seeds_began_on(resume, options, expected):
    assert resume(**options) == expected


def test_auto_never_moves_a_seed_in_training(resume):
    with pytest.raises(ProbeError, match=r"began on cuda \(fused engine\): no GPU"):
        resume([GPU], has_gpu=False)
    with pytest.raises(ProbeError, match="name the device"):
        resume([CPU, GPU])
