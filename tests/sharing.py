"""What keeps the suite quick: each kernel is compiled once, one process does the training, and no file is synced."""

import os
from contextlib import nullcontext

import pytest
from filelock import FileLock

from ntm_probe import registry
from ntm_probe.engines.compilers import numba_fault
from ntm_probe.models.memories.dnc import DncMemory
from ntm_probe.models.memories.ntm import NtmMemory
from ntm_probe.recording.workers import local_pool

XDIST_WORKER = os.environ.get("PYTEST_XDIST_WORKER")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A temporary folder that all of pytest-xdist's workers see."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if XDIST_WORKER else own


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(shared_folder):
    """Each kernel is compiled by one worker, and the others load it from the cache.

    Its passes for running and for training share most of their code, so it is quickest to compile both at once.
    """
    if XDIST_WORKER:
        for memory in [DncMemory, NtmMemory] if XDIST_WORKER == "gw1" else [NtmMemory]:
            with FileLock(shared_folder / f"{memory.name}.lock"):
                numba_fault(memory, training=True)


@pytest.fixture(scope="session", autouse=True)
def kept_worker():
    """`record` trains in one lasting process, since a new one would spend seconds on importing PyTorch.

    A user's classes get new processes, which cannot have met them before. So do the commands in test_processes.py.
    """
    with local_pool(1) as kept, pytest.MonkeyPatch.context() as patches:

        def pool_of(workers):
            things = [thing for by_name in registry._registered.values() for thing in by_name.values()]
            if not all(map(registry.is_built_in, things)):
                return local_pool(workers)
            return nullcontext(kept._replace(size=lambda: workers))

        patches.setattr("ntm_probe.recording.record.local_pool", pool_of)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """A seed has hundreds of files, and only a power cut could show whether they were synced. Subprocesses do sync."""
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(os, "fsync", lambda descriptor: None)
        yield
