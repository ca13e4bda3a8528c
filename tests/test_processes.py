"""`record` as a program among others: kills, a cluster, a script with no main guard, and the cache of compiled code."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch

import ntm_probe
from ntm_probe.recording import jobs
from ntm_probe.recording.workers import local_pool
from tests.clusters import ANY_PORT

LONG = {"units": 16, "locations": 32, "max_sequences": 16_000, "stop_early": False}
STRETCH_SECONDS = 0.1  # So that a seed takes many stretches.
OPTIONS = {"seeds": 3, "name": "run", "set": LONG, "episodes": 2, "quiet": True}


#: A shell's background job inherits deafness to Ctrl-C, which a terminal's program does not have.
AS_IN_A_TERMINAL = f"""
import signal
from ntm_probe.cli.main import main
from ntm_probe.recording import jobs
jobs.STRETCH_SECONDS["cpu"] = {STRETCH_SECONDS}
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def program(out):
    options = ["--seeds=3", "--name=run", "--episodes=2", f"--out={out}", *(f"--set={k}={v}" for k, v in LONG.items())]
    return [sys.executable, "-c", AS_IN_A_TERMINAL, "record", "copy", *options]


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    recording = ntm_probe.record("copy", out=tmp_path_factory.mktemp("undisturbed"), **OPTIONS)
    return [recording.weights(seed) for seed in range(3)]


def test_the_same_command_finishes_after_ctrl_c_and_a_kill(undisturbed, tmp_path):
    folder = tmp_path / "copy" / "run"
    for stop, when in (signal.SIGINT, ".seed-*/state.safetensors"), (signal.SIGKILL, "seed-*"):
        with subprocess.Popen(
            [*program(tmp_path), "--workers=1"], stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as run:
            wait_for(lambda when=when: any(folder.glob(when)))
            workers = psutil.Process(run.pid).children(recursive=True)
            (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)  # A terminal signals the whole group.
            assert "Traceback" not in run.communicate()[1] and run.returncode and workers
        wait_for(lambda workers=workers: not any(map(is_alive, workers)))

    finished = {path: path.stat().st_mtime_ns for path in folder.glob("seed-*/**/*")}
    subprocess.run(program(tmp_path), check=True, capture_output=True)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert [ntm_probe.load(folder).weights(seed) for seed in range(3)] == undisturbed


SAY_WHEN_SCORING = """
from ntm_probe.engines.choice import choose_engine
from ntm_probe.engines.fused import runner
from ntm_probe.training.settings import resolve

choose_engine("fused", resolve("copy").build(0))  # Its trial run is not the one to wait for.

def unroll(*arguments, real=runner.unroll):
    print("scoring", flush=True)
    return real(*arguments)

runner.unroll = unroll
"""


def test_ctrl_c_does_not_wait_for_an_analysis_to_finish_its_seeds():
    recording = Path(__file__).parents[1] / "recordings" / "published" / "copy" / "ntm-lstm"
    options = ["evaluate", recording, "--set=locations=16384", "--at=length=40000"]  # Many minutes for each seed.
    command = [sys.executable, "-c", SAY_WHEN_SCORING + AS_IN_A_TERMINAL, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert "scoring" in run.stdout.readline()
            process = psutil.Process(run.pid)
            begun = process.cpu_times().user
            wait_for(lambda: process.cpu_times().user > begun + 0.5)
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=120)[1] == "" and run.returncode == 130
        finally:
            run.kill()


@pytest.mark.filterwarnings("default")
def test_a_cluster_that_loses_a_worker_gives_the_local_result(undisturbed, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setitem(jobs.STRETCH_SECONDS, "cpu", STRETCH_SECONDS)
    options = {"n_workers": 0, "host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "processes": True}
    with LocalCluster(**options, scheduler_kwargs=ANY_PORT) as cluster, ThreadPoolExecutor(1) as thread:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny"]
        workers = [subprocess.Popen([*command, "--host=127.0.0.1", "--no-dashboard"], cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            recorded = thread.submit(ntm_probe.record, "copy", out=tmp_path, scheduler=address, **OPTIONS)
            wait_for(lambda: recorded.done() or any(tmp_path.glob("copy/run/.seed-*/state.safetensors")))
            wait_for(lambda: recorded.done() or all(worker.processing for worker in cluster.scheduler.workers.values()))
            workers[0].kill()
            assert not recorded.done()
            assert [recorded.result(240).weights(seed) for seed in range(3)] == undisturbed
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.filterwarnings("default")
def test_an_unreachable_scheduler_gets_one_line(command, tmp_path):
    with socket.socket() as reserved:  # Ours, and not listening.
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        code, _, errors = command("record", "copy", "--scheduler", address, "--out", tmp_path)
    assert (code, errors.count("\n")) == (2, 1) and address in errors and not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_without_a_gpu_gets_one_line(command, tmp_path):
    code, _, errors = command("record", "copy", "--device", "cuda", "--out", tmp_path)
    assert (code, errors.count("\n")) == (2, 1) and "finds no GPU" in errors and not list(tmp_path.iterdir())


def python(code, folder):
    (folder / "script.py").write_text(code)
    return subprocess.run([sys.executable, "script.py"], cwd=folder, check=True, capture_output=True, text=True)


def test_help_imports_no_large_library(tmp_path):
    code = """
import atexit, sys
from ntm_probe.cli.main import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main(["--help"])
"""
    imported = set(python(code, tmp_path).stderr.split())
    assert "typer" in imported and not imported & {"numpy", "pydantic", "rich", "torch"}


def test_a_script_needs_no_main_guard(tmp_path):
    run = python(
        "import ntm_probe; print(ntm_probe.record('copy', set={'max_sequences': 8}, quiet=True).seeds)", tmp_path
    )
    assert (run.stdout, run.stderr) == ("[0]\n", "")


def test_cached_code_is_never_stale_and_trains_as_newly_compiled_code_does(tmp_path):
    shutil.copytree(Path(ntm_probe.__file__).parent, tmp_path / "ntm_probe")
    code = """
import gc
gc.set_threshold(10_000)
import ntm_probe
from ntm_probe.engines.fused.memories import ntm
from ntm_probe.engines.fused.passes import passes_for
from ntm_probe.training.loop import train
from ntm_probe.training.settings import resolve
from ntm_probe.training.state import SeedState
settings = resolve("copy", {"units": 8, "max_sequences": 200, "initial_memory": "learned"})
(state,) = train(settings, [SeedState(0)])
trace = ntm_probe.run(settings.build(0), ntm_probe.get_task("copy").sample(1))
passes = passes_for(ntm)
hits = len(passes.run.stats.cache_hits) + len(passes.learn.stats.cache_hits)
print(hits, float(trace["read_sharpness"].min()) > 10, state.arrays["parameters"].tobytes().hex())
"""
    assert python(code, tmp_path).stdout.split()[1] == "False"
    callee = tmp_path / "ntm_probe" / "engines" / "fused" / "memories" / "ntm.py"
    callee.write_text(callee.read_text().replace("1 + softplus(", "11 + softplus("))
    compiled, cached = (python(code, tmp_path).stdout.split() for _ in range(2))
    assert (compiled[:2], cached[:2]) == (["0", "True"], ["2", "True"]) and compiled[2] == cached[2]


def test_a_read_only_install_caches_in_the_users_folder(tmp_path, monkeypatch):
    shutil.copytree(Path(ntm_probe.__file__).parent, tmp_path / "ntm_probe", ignore=shutil.ignore_patterns("__py*"))
    (tmp_path / "ntm_probe" / "engines" / "fused" / "__pycache__").touch()  # Unlike permissions, this stops root too.
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    code = "import ntm_probe.engines.fused.passes as p; print(p.passes_for(p.steps).learn.stats.cache_path)"
    assert Path(python(code, tmp_path).stdout.strip()).is_relative_to(tmp_path / "home")


def test_a_worker_that_has_grown_is_kept():
    """loky measures a worker after its first job, and again after one that ends a second later."""
    grow = "import builtins, time; builtins.held = b'x' * 400_000_000; time.sleep(1.1)"
    with local_pool(1) as pool:
        first = pool.executor.submit(os.getpid).result()
        pool.executor.submit(exec, grow, {}).result()
        assert pool.executor.submit(os.getpid).result() == first
