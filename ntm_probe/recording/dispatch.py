"""Keeping the workers busy. Only this process writes, and only when a job has come back."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

from ntm_probe.recording import jobs, writing
from ntm_probe.recording.cells import Cell
from ntm_probe.recording.jobs import Plan
from ntm_probe.recording.progress import Display
from ntm_probe.recording.store import Recording
from ntm_probe.recording.workers import Pool
from ntm_probe.training.state import SeedState

WRITERS = 8  # Threads. A GPU finishes its seeds together, and must not wait while each is written in turn.


class Job(NamedTuple):
    """One call: for a worker on the device "cpu" or "cuda", or for a thread of this process on the "disk"."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    device: str = "cpu"


#: A piece of work from start to end. It yields a job and is sent its result, or yields an errand to run beside it.
Errand = Generator["Job | Errand", Any]


def run_errands(pool: Pool, errands: Iterable[Errand], checks: Sequence[Callable[[], None]] = ()) -> None:
    """Keeps two errands going for each worker or GPU, so that none waits while a result is written.

    Each of `checks` is called before a result is written, and may raise.
    """
    waiting: Iterator[Errand] = iter(errands)
    running: dict[Future[Any], tuple[Errand, str]] = {}
    writers = ThreadPoolExecutor(WRITERS, "writer")
    executors = {"cpu": pool.executor, "cuda": pool.gpu_executor, "disk": writers}

    def resume(errand: Errand, result: Any) -> None:
        with suppress(StopIteration):
            while not isinstance(asked := errand.send(result), Job):
                resume(asked, None)
            running[executors[asked.device].submit(asked.function, *asked.arguments)] = errand, asked.device

    def has_room() -> bool:
        on_gpu = sum(device == "cuda" for _, device in running.values())
        return len(running) < 2 * pool.size() and on_gpu < 2 * pool.gpus()

    with writers:  # Whatever goes wrong, no write outlasts the caller's locks.
        while True:
            while has_room() and (errand := next(waiting, None)):
                resume(errand, None)
            if not running:
                return
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                for check in checks:
                    check()
                resume(running.pop(future)[0], future.result())


def training_errands(cell: Cell, seeds: Sequence[int], plan: Plan, display: Display) -> Iterator[Errand]:
    """Seeds train together if the engine stacks them and they have got equally far."""
    for start in range(0, len(seeds), plan.seeds_per_job):
        groups: dict[tuple[int, bool], list[SeedState]] = {}
        for seed in seeds[start : start + plan.seeds_per_job]:
            state = writing.load_state(cell.path, seed) if cell.settings.training else SeedState(seed, "scripted")
            groups.setdefault((len(state.curve), state.status == "training"), []).append(state)
        yield from (_train(cell, states, plan, display) for states in groups.values())


def _train(cell: Cell, states: list[SeedState], plan: Plan, display: Display) -> Errand:
    """With `torch`, a seed that has stopped stays in its stack, or `torch.compile` would start again."""
    going = list(range(len(states)))
    while True:
        for index in going:
            display.update(cell, states[index])
            if states[index].status != "training":
                yield _finish(cell, states[index], plan, display)
        if plan.engine != "torch":
            states = [state for state in states if state.status == "training"]
        if not (going := [index for index, state in enumerate(states) if state.status == "training"]):
            return
        seconds = jobs.STRETCH_SECONDS[plan.device]
        states = yield Job(jobs.advance, (cell.settings, states, seconds, cell.checkpoints, plan), plan.device)
        yield Job(writing.save_states, (cell.path, [states[index] for index in going], cell.settings), "disk")


def _finish(cell: Cell, state: SeedState, plan: Plan, display: Display) -> Errand:
    files = yield Job(jobs.finish, (cell.settings, state, cell.traces, plan))
    yield Job(writing.publish, (cell.path, state.seed, files), "disk")
    display.finish(cell, state.seed, _outcome(state))


def retrace(cell: Cell, seed: int, plan: Plan, display: Display) -> Errand:
    files = yield Job(jobs.retrace, (cell.settings, seed, Recording(cell.path).weights(seed), cell.traces, plan))
    yield Job(writing.swap_traces, (cell.path, seed, cell.traces, files), "disk")
    display.finish(cell, seed, f"{cell.traces.episodes} episodes traced")


def _outcome(state: SeedState) -> str:
    if not state.curve:
        return "recorded"
    ending = {"exhausted": "spent its budget of", "converged": "converged after", "diverged": "diverged after"}
    return f"{ending[state.status]} {state.sequences:,} sequences; best validation {state.best.validation:.3g} bits"
