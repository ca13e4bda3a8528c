"""Keeping the workers busy. Only this process writes, and only when a job has come back."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ntm_probe.recording import jobs, writing
from ntm_probe.recording.cells import Cell
from ntm_probe.recording.jobs import Plan
from ntm_probe.recording.progress import Display
from ntm_probe.recording.store import Recording
from ntm_probe.recording.workers import Pool
from ntm_probe.training.state import SeedState

#: A piece of work from start to end. It yields each job as (function, *arguments), and is sent that job's result.
Errand = Generator[tuple[Callable[..., Any], *tuple[Any, ...]], Any, None]


def run_errands(pool: Pool, errands: Iterable[Errand]) -> None:
    """Keeps two errands going for each worker, so that none waits while a result is written."""
    waiting: Iterator[Errand] = iter(errands)
    running: dict[Future[Any], Errand] = {}

    def resume(errand: Errand, result: Any) -> None:
        try:
            running[pool.executor.submit(*errand.send(result))] = errand
        except StopIteration:
            return

    while True:
        for errand in itertools.islice(waiting, max(2 * pool.size() - len(running), 0)):
            resume(errand, None)
        if not running:
            return
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            resume(running.pop(future), future.result())


def training_errands(cell: Cell, seeds: Sequence[int], plan: Plan, display: Display) -> Iterator[Errand]:
    """Seeds train together if the engine stacks them and they have got equally far."""
    for start in range(0, len(seeds), plan.seeds_per_job):
        groups: dict[tuple[int, bool], list[SeedState]] = {}
        for seed in seeds[start : start + plan.seeds_per_job]:
            state = writing.load_state(cell.path, seed) if cell.settings.training else SeedState(seed, "scripted")
            groups.setdefault((len(state.curve), state.status == "training"), []).append(state)
        yield from (_train(cell, states, plan, display) for states in groups.values())


def _train(cell: Cell, states: list[SeedState], plan: Plan, display: Display) -> Errand:
    """A seed that has stopped stays in its stack, since a GPU would compile again for a stack of another size."""
    unpublished = {state.seed for state in states}
    while unpublished:
        if any(state.status == "training" for state in states):
            for state in (state for state in states if state.seed in unpublished):
                display.update(cell, state)
            states = yield jobs.advance, cell.settings, states, cell.checkpoints, plan
            for state in (state for state in states if state.seed in unpublished):
                writing.save_state(cell.path, state)
        for state in (state for state in states if state.seed in unpublished and state.status != "training"):
            display.update(cell, state)
            writing.publish(cell.path, state.seed, (yield jobs.finish, cell.settings, state, cell.traces, plan))
            display.finish(cell, state.seed, _outcome(state))
            unpublished.remove(state.seed)


def retrace(cell: Cell, seed: int, plan: Plan, display: Display) -> Errand:
    files = yield jobs.retrace, cell.settings, seed, Recording(cell.path).weights(seed), cell.traces, plan
    writing.swap_traces(cell.path, seed, cell.traces, files)
    display.finish(cell, seed, f"{cell.traces.episodes} episodes traced")


def _outcome(state: SeedState) -> str:
    if not state.curve:
        return "recorded"
    ending = {"exhausted": "spent its budget of", "converged": "converged after", "diverged": "diverged after"}
    return f"{ending[state.status]} {state.sequences:,} sequences; best validation {state.best.validation:.3g} bits"
