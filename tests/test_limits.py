"""Requests that are too large are refused at once, with the estimate; and the estimates cover what is really used."""

import shutil
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import ntm_probe
from ntm_probe import ProbeError, resources
from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.training.settings import resolve

PUBLISHED = Path(__file__).parents[1] / "recordings" / "published"
COPY, FIXTURE = PUBLISHED / "copy" / "ntm-lstm", Path(__file__).parent / "fixtures" / "format-1"
MANY = ",".join(map(str, range(1, 202)))

#: Each is refused on a machine with 8 GB of memory and 100 GB of disk free.
TOO_LARGE = {
    "evaluate COPY --episodes 1e9": "up to 1,000,000 episodes",
    "evaluate COPY --at length=60000": "120,001 steps; the limit is 100,000",
    "evaluate COPY --set locations=1e9": "less than or equal to 65536",
    "evaluate PUBLISHED/repeat-copy --at length=7000 --at repeats=7000": "past the limit of 100,000 steps",
    f"evaluate PUBLISHED/repeat-copy --at length={MANY} --at repeats={MANY}": "than the limit of 1,000",
    "ablate COPY --episodes 1e6 --at length=500": "GB of memory",
    f"compare PUBLISHED/copy --episodes 1e6 --at length={MANY}": "GB of memory",
    "patch COPY --episodes 1e6 --at length=1": "GB of memory, but 8.0 GB is free",
    "patch COPY memory --by location --set locations=65536 --episodes 8": f"{10 * 41 * 2 * 65536:,} rows",
    "test COPY --episodes 1e5": "GB of memory, but 8.0 GB is free",
    "test COPY --episodes 500 --set locations=8192": "GB of memory",
    "show COPY --at length=4000 --set locations=65536": "GB of memory",
    "show COPY --at length=49999 -o a.html": "a page holds 100,000,000 values",
    f"show COPY --vary locations={MANY} --without shift": "402 runs",
    "report COPY --episodes 1e5": "GB of memory",
    "record copy --seeds 100001": "seeds must be from 1 to 100,000",
    f"record copy --vary units={MANY}": "201 cells",
    "record copy --checkpoints 1001": "to 1,000, not 1001",
    "record copy --seeds 1e5 --vary units=8,9": "GB of disk, but 100.0 GB is free",
    "record copy --set units=4096 --set layers=4": "GB of memory",
    "record copy --set units=1024 --checkpoints 500": "GB of memory",
    "record copy --set locations=16384 --set validation_episodes=4096 --episodes 0": "GB of memory",
}


@pytest.mark.parametrize("line", TOO_LARGE, ids=lambda line: line[:60])
def test_every_command_refuses_in_one_line_before_any_work(command, monkeypatch, tmp_path, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resources, "free_memory", lambda: 8e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100e9))
    for worker in (
        "loky.ProcessPoolExecutor",
        "ntm_probe.recording.record.local_pool",
        "ntm_probe.models.rollout.roll_out",
    ):
        monkeypatch.setattr(worker, None)
    words = [word.replace("PUBLISHED", str(PUBLISHED)).replace("COPY", str(COPY)) for word in line.split()]
    code, _, errors = command(*words)
    assert (code, errors.count("\n")) == (2, 1) and TOO_LARGE[line] in errors
    assert not list(tmp_path.iterdir())


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(resources, "free_memory", lambda: 1e9)


def large_model():
    return resolve("copy", {"locations": 4096}).build(0)


def sample(count):
    return ntm_probe.get_task("copy").sample(count)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ntm_probe.evaluate(FIXTURE, episodes=10**9), "up to 1,000,000 episodes"),
        (lambda: ntm_probe.evaluate(FIXTURE, at={"length": range(1, 10**12)}), "than the limit of 1,000"),
        (lambda: ntm_probe.ablate(COPY, episodes=10**6), "of memory"),
        (lambda: ntm_probe.compare([FIXTURE, COPY], episodes=10**6, at={"length": 9000}), "of memory"),
        (lambda: ntm_probe.patch(FIXTURE, episodes=10**6), "of memory"),
        (lambda: ntm_probe.test(FIXTURE, episodes=10**4), "of memory"),
        (lambda: ntm_probe.report(FIXTURE, episodes=10**4), "of memory"),
        (lambda: ntm_probe.show(FIXTURE, vary={"locations": range(8, 10**12)}), "at most 64"),
        (lambda: ntm_probe.track_heads(FIXTURE, episodes=10**5), "of memory"),
        (lambda: ntm_probe.fit_priorities(PUBLISHED / "sort", episodes=10**5), "of memory"),
        (lambda: sample(10**6), "of memory"),
        (lambda: ntm_probe.run(large_model(), sample(500)), "of memory"),
        (lambda: ntm_probe.fit_probe(large_model(), sample(64), "memory", "step"), "of memory"),
    ],
)
def test_python_refuses_too(one_gigabyte, call, message):
    with pytest.raises(ProbeError, match=message):
        call()


def test_models_that_would_not_fit_are_not_loaded(monkeypatch):
    monkeypatch.setattr(resources, "free_memory", lambda: 20e6)
    with pytest.raises(ProbeError, match=r"loading 10 such models needs about 5[56] MB"):
        gather(COPY, set={"locations": 65536})  # Each has 65,536 × 20 cells and 62,480 weights, of 4 bytes.


def test_fewer_threads_start_where_memory_is_short(monkeypatch):
    model_set = gather(COPY, seeds=[0])
    threads = []
    for free in 1e9, 8e9:
        monkeypatch.setattr(resources, "free_memory", lambda free=free: free)
        threads.append(limits.check_traces(model_set, None, 1024))
    assert threads[0] == 1 and threads[1] >= 8
    assert len(set(parallel_map(lambda _: sum(range(10**5)) and threading.get_ident(), range(50), 1))) == 1


@pytest.mark.parametrize("items", [1, 3])
def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys, items):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert parallel_map(str, range(items)) == list("012"[:items])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("task", ["copy", "repeat-copy", "recall", "ngrams", "sort"])
def test_the_estimate_for_drawing_episodes_covers_what_it_takes(task, monkeypatch):
    estimates = []
    monkeypatch.setattr("ntm_probe.tasks.task.check_memory", lambda needed, *_: estimates.append(needed))
    task = ntm_probe.get_task(task)
    tracemalloc.start()
    task.sample(500, **task.largest_sizes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= estimates[0] <= 4 * peak


def test_a_limit_of_a_control_group_counts(tmp_path):
    files = {
        "membership": "0::/jobs/7\n4:memory:/old\n3:cpu:/other\n",
        "jobs/7/memory.max": "max\n",
        "jobs/7/memory.stat": "anon 10\n",
        "jobs/memory.max": "1000\n",
        "jobs/memory.stat": "anon 300\nfile 650\n",  # The cache of files can be dropped.
        "memory/old/memory.limit_in_bytes": "90\n",
        "memory/old/memory.stat": "total_rss 40\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.room_in_control_groups(tmp_path / "membership", tmp_path) == [700, 50]


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux")
def test_ulimit_counts():
    code = "import resource as r; r.setrlimit(r.RLIMIT_AS, (10**9,) * 2); import ntm_probe.resources as n"
    free = subprocess.check_output([sys.executable, "-c", f"{code}; print(n.free_memory())"])
    assert 0 < float(free) < 1e9


@pytest.mark.parametrize("name", ["summary", "show", "evaluate", "ablate", "patch", "test", "report"])
def test_a_full_disk_is_found_before_the_work(command, monkeypatch, tmp_path, name):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=4096))
    code, output, errors = command(name, FIXTURE, "-o", tmp_path / ("a.html" if name == "report" else "a.png"))
    assert (code, output) == (2, "") and "of disk, but 4 kB is free" in errors


def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path):
    resource = pytest.importorskip("resource")
    path, before = ntm_probe.Page("", "old").save(tmp_path / "a.html"), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=r"a\.html"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, before[1]))
        try:
            ntm_probe.Page("", "new" * 10**6).save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
