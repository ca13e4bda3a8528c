"""Running one case, and watching its time and its memory from outside."""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import psutil

from timing import worker
from timing.calls import command_line
from timing.cases import ALL_CHECKPOINTS, COMPILING, FORMING, HEADLINE, PYTHON, Case

PUBLISHED = Path(__file__).resolve().parents[2] / "recordings" / "published"
SAMPLE_SECONDS, SAMPLES_PER_SEARCH = 0.02, 10  # Finding a process's children costs far more than reading their sizes.


class Cost(NamedTuple):
    seconds: float = float("nan")
    cpu_seconds: float = float("nan")  # Of all threads and processes.
    peak_megabytes: float = float("nan")  # Resident, over all processes, with shared libraries counted in each.
    added_megabytes: float = float("nan")  # The peak, less what the warm process held before.
    error: str = ""

    def __str__(self) -> str:
        times = f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} s of CPU"
        return self.error or f"{times} {self.peak_megabytes:6.0f} MB (+{self.added_megabytes:.0f})"


class Bench:
    """A folder to work in, and a warm process for the calls through Python."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (self.folder / "published").symlink_to(PUBLISHED)

    def __enter__(self) -> Self:
        self.warm = ProcessPoolExecutor(1, get_context("spawn"), worker.warm_up, (self.folder,))
        self.process = psutil.Process(self.warm.submit(os.getpid).result())
        return self

    def __exit__(self, *_: object) -> None:
        self.warm.shutdown()

    def measure(self, case: Case) -> Cost:
        """A case that fails gives its error, so that the others still run."""
        try:
            if case.axis != HEADLINE:
                self.warm.submit(worker.prepare, case).result()
            return self._in_python(case) if case.interface == PYTHON else self._in_shell(case)
        except Exception as error:
            if isinstance(error, BrokenExecutor):
                self.__enter__()
            return Cost(error=f"{type(error).__name__}: {error}")

    def _in_python(self, case: Case) -> Cost:
        before, helpers = _megabytes(_family(self.process)), _megabytes(self.process.children(recursive=True))
        timing = self.warm.submit(_timed, partial(worker.perform, case), resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        peak = max(_peak_megabytes(self.process, timing), helpers + self.warm.submit(worker.peak_megabytes).result())
        return Cost(*timing.result(), peak, max(peak - before, 0))

    def _in_shell(self, case: Case) -> Cost:
        words = command_line(case)
        if case == ALL_CHECKPOINTS and not (self.folder / words[1]).exists():
            self._in_shell(FORMING)
        if case.command == "record" and case.axis == HEADLINE:
            name = words[-1] if "--name" in words else case.model
            shutil.rmtree(self.folder / "recordings" / case.task / name, ignore_errors=True)

        with (self.folder / "log").open("w") as log, TemporaryDirectory() as empty, ThreadPoolExecutor(1) as waiter:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if case == COMPILING else {})
            program = [sys.executable, "-m", "ntm_probe", *words]
            process = subprocess.Popen(program, cwd=self.folder, env=environment, stdout=subprocess.DEVNULL, stderr=log)
            watched, timing = psutil.Process(process.pid), waiter.submit(_timed, process.wait, resource.RUSAGE_CHILDREN)
            peak = _peak_megabytes(watched, timing)
        if process.returncode:
            raise RuntimeError(" ".join((self.folder / "log").read_text().splitlines()[-1:]))
        return Cost(*timing.result(), peak, peak)


def _timed(work: Callable[[], object], *whose: int) -> tuple[float, float]:
    """Wall seconds, and the CPU seconds of this process or its children."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(use.ru_utime + use.ru_stime for use in map(resource.getrusage, whose))

    before = clocks()
    work()
    after = clocks()
    return after[0] - before[0], after[1] - before[1]


def _peak_megabytes(process: psutil.Process, until: Future) -> float:
    peak, family = 0.0, [process]
    for sample in count(1):
        with suppress(psutil.NoSuchProcess):
            if sample % SAMPLES_PER_SEARCH == 1:
                family = _family(process)
            peak = max(peak, _megabytes(family))
        if wait([until], SAMPLE_SECONDS).done:
            break
    return peak


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _megabytes(processes: list[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in processes) / 1e6
