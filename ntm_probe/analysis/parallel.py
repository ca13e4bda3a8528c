"""Running an analysis over many models at once, with a progress bar."""

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from loky import cpu_count
from threadpoolctl import threadpool_limits
lazy from rich.console import Console
lazy from rich.progress import Progress, TimeElapsedColumn


def parallel_map[Item, Outcome](
    function: Callable[[Item], Outcome], items: Sequence[Item], room: int | None = None
) -> list[Outcome]:
    """`function` of each item, in order, with a thread on each core, or as many as the memory has `room` for."""
    if len(items) < 2:
        return _with_progress(map(function, items), len(items))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(min(cpu_count(), room or cpu_count()), "analysis")
    try:
        with threadpool_limits(1, "blas"):
            return _with_progress(pool.map(function, items), len(items))
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)
        torch.set_num_threads(threads)


def _with_progress[Outcome](outcomes: Iterable[Outcome], total: int) -> list[Outcome]:
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        return list(outcomes)
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        return list(bar.track(outcomes, total, description="Running"))
