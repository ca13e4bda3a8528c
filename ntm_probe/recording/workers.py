"""Where jobs run: in processes on this machine, or on a dask cluster. Either is a `concurrent.futures.Executor`."""

import gc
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
#: loky would take a large trace, or CUDA's libraries, for a leak, and start the worker again.
ENVIRONMENT = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
CONNECT_SECONDS = 5
RESUME = "finished seeds are safe, and the same command goes on from here"


class Pool(NamedTuple):
    executor: Executor
    gpu_executor: Executor  # For the jobs that need a GPU.
    size: Callable[[], int]  # How many jobs can run at once. A cluster's changes.

    @property
    def is_cluster(self) -> bool:
        return self.executor is self.gpu_executor

    def gpus(self) -> int:
        """On a cluster of GPUs, each worker has one."""
        return self.size() if self.is_cluster else 1


@contextmanager
def local_pool(workers: int) -> Iterator[Pool]:
    """Fresh processes, which need no `__main__` guard, and none of which outlives this one.

    One more process drives the GPU. Each executor starts its processes with its first job.
    """
    executor, gpu_executor = (
        loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=(os.getpid(),), env=ENVIRONMENT)
        for count in (workers, 1)
    )
    try:
        yield Pool(executor, gpu_executor, lambda: workers)
    except BrokenExecutor:
        raise ProbeError(f"a worker was killed, perhaps for want of memory; {RESUME}") from None
    finally:
        executor.shutdown(kill_workers=True)
        gpu_executor.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle.
    gc.set_threshold(10_000)  # Or a fifth of the time of the imports goes on searching their objects for garbage.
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
            executor = client.get_executor(pure=False)
            yield Pool(executor, executor, lambda: max(client.scheduler_info()["total_threads"], 1))
    except (CancelledError, KilledWorker, ConnectionError) as error:
        raise ProbeError(f"the cluster at {address} lost a job ({type(error).__name__}); {RESUME}") from None
