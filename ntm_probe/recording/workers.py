"""Where jobs run: in processes on this machine, or on a dask cluster. Either is a `concurrent.futures.Executor`."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import NamedTuple

import loky
import psutil

from ntm_probe.errors import ProbeError

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLOSC_NTHREADS"], "1")
CONNECT_SECONDS = 5
RESUME = "finished seeds are safe, and the same command goes on from here"


class Pool(NamedTuple):
    executor: Executor
    size: Callable[[], int]  # How many jobs can run at once. A cluster's changes.


@contextmanager
def local_pool(workers: int) -> Iterator[Pool]:
    """Fresh processes, which need no `__main__` guard, and none of which outlives this one."""
    executor = loky.ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD)
    try:
        yield Pool(executor, lambda: workers)
    except BrokenExecutor:
        raise ProbeError(f"a worker was killed, perhaps for want of memory; {RESUME}") from None
    finally:
        executor.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle.
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()
    if os.name == "posix":  # Nothing is forked. Blosc makes a lock, which any other method reports as leaked at exit.
        multiprocessing.set_start_method("fork", force=True)
    import_module("ntm_probe.recording.encoding")  # PyTorch and zarr load while another worker rehearses.


def _exit_after(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    """An existing dask.distributed cluster. It runs a lost worker's jobs again by itself."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ProbeError("a scheduler needs dask.distributed: pip install distributed") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ProbeError(f"cannot reach a dask scheduler at {address}: {error}") from None
    try:
        with client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # A large model's state is the job.
            if not client.scheduler_info()["total_threads"]:
                logging.getLogger("ntm_probe").warning("the cluster at %s has no workers yet; waiting for one", address)
            yield Pool(client.get_executor(pure=False), lambda: max(client.scheduler_info()["total_threads"], 1))
    except (CancelledError, KilledWorker, ConnectionError) as error:
        raise ProbeError(f"the cluster at {address} lost a job ({type(error).__name__}); {RESUME}") from None
