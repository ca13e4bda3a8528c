"""`record`: train seeds, trace them, and store them."""

import math
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import loky

from ntm_probe.checks.tasks import check_episodes
from ntm_probe.engines import DEVICES, ENGINES
from ntm_probe.errors import ProbeError, choose, plain
from ntm_probe.recording import dispatch, estimates, jobs, planning, writing
from ntm_probe.recording.advice import advice_for
from ntm_probe.recording.cells import Cell, grid, open_cell
from ntm_probe.recording.config import read_config
from ntm_probe.recording.format import MANIFEST, finished_seeds
from ntm_probe.recording.homes import Home, find_homes
from ntm_probe.recording.locks import locked
from ntm_probe.recording.names import check_name
from ntm_probe.recording.planning import Work
from ntm_probe.recording.progress import Display
from ntm_probe.recording.store import Recording
from ntm_probe.recording.workers import cluster_pool, local_pool
from ntm_probe.registry import is_built_in, register
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.settings import normal_key

MAX_SEEDS = 100_000


def record(
    task: str | Task,
    model: Any = None,
    seeds: int = 1,
    *,
    first_seed: int = 0,
    out: str | PathLike[str] = "recordings",
    name: str | None = None,
    recipe: str | None = None,
    without: str | Sequence[str] = (),
    config: str | PathLike[str] | None = None,
    set: Mapping[str, Any] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    checkpoints: int | None = None,
    episodes: int | None = None,
    with_: str | Sequence[str] | None = None,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Any:
    """Trains `seeds` seeds of `model` (by default `ntm-lstm`), and returns the `Recording`, or a list with `vary`.

    The task may be a user's `Task`, and the model a `Controller` class, a `Memory` class or a pair of them.
    Finished seeds are skipped and unfinished ones resumed. `checkpoints`, `episodes` (64) and `with_`, left out, keep
    the recording's values. The arguments are those of the command, which docs/recording.md describes.
    """
    counts = {"seeds": seeds, "first_seed": first_seed, "checkpoints": checkpoints, "episodes": episodes}
    for key, count in counts.items():
        if not isinstance(count, Integral | None):
            raise ProbeError(f"{key} must be one whole number, not {count!r}")
    if not (1 <= seeds <= MAX_SEEDS and 0 <= first_seed < 2**62):
        raise ProbeError(
            f"seeds must be from 1 to {MAX_SEEDS:,} and first_seed 0 or more, not {seeds} and {first_seed}"
        )
    if workers is not None and (workers < 1 or scheduler):
        raise ProbeError("a cluster has its own workers" if scheduler else f"workers must be 1 or more, not {workers}")
    device, engine = choose("device", device, DEVICES), choose("engine", engine, ENGINES)
    task = register(get_task(task))
    if not is_built_in(task):
        check_episodes(task)
    changes = _changes(task, config, {"model": model, "recipe": recipe, "without": without}, set or {}, vary or {})
    folder = Path(out).expanduser() / task.name
    if name is not None:
        folder /= check_name(name)

    def survey() -> list[Work]:
        cells = (open_cell(home.path, home.settings, episodes, with_, checkpoints, home.chosen) for home in homes)
        return [_work_left(cell, range(first_seed, first_seed + seeds)) for cell in cells]

    every_cell = grid(task, changes, vary or {})
    if vary and (folder / MANIFEST).exists():
        raise ProbeError(f"{folder} is one recording, so it cannot hold a grid. Choose another name")
    homes = find_homes(folder, every_cell, [*changes, *(vary or {})], is_named=bool(name) and not vary)
    work = survey()
    for part in work:
        pickle.dumps(part.cell.settings)  # A pool would not say why a user's code cannot be sent.
    disk = sum(part.runs * estimates.disk_bytes(part.cell) for part in work)
    estimates.check_disk(folder, disk)
    for part in (part for part in work if (part.cell.path / MANIFEST).exists()):
        with locked(part.cell.path):  # A second writer is refused before it starts workers.
            writing.check_finished(part.cell.path)
            writing.check_changeable(part.cell.path, part.cell.manifest, part.to_retrace)
    display = Display(sum(part.runs for part in work), bool(vary), quiet)
    for key, values in (vary or {}).items():
        display.say(f"{key} takes the values: {'; '.join(str(getattr(value, 'name', value)) for value in values)}")
    _say_what_is_inherited(homes, display)
    _warn_of_small_memories(work, display)

    with ExitStack() as stack:
        if display.runs:
            pool = stack.enter_context(cluster_pool(scheduler) if scheduler else local_pool(_workers(work, workers)))
            plans = planning.make_plans(pool, work, engine, device)
            display.say(planning.forecast(pool, work, plans, disk))
        lock_checks = [stack.enter_context(locked(part.cell.path)) for part in work]
        work = survey()  # Another process may have written before the locks were ours.
        for part in work:
            writing.prepare(part.cell.path, part.cell.manifest)
        if display.runs:
            dispatch.run_errands(pool, _errands(work, plans, stack.enter_context(display)), lock_checks)
    recordings = [Recording(part.cell.path) for part in work]
    if display.runs and all(advice := [advice_for(recording) for recording in recordings]):
        display.say(str(advice[0]))
    return recordings if vary else recordings[0]


def _changes(
    task: Task, config: Any, named: Mapping[str, Any], assigned: Mapping[str, Any], varied: Mapping[str, Any]
) -> dict[str, Any]:
    """Arguments win over the file, but may not contradict each other."""
    keys = [normal_key(key) for key in (*(key for key in named if named[key]), *assigned, *varied)]
    for key in keys:
        if keys.count(key) > 1:
            raise ProbeError(f"{key} is given twice")
    changes = read_config(Path(config).expanduser()) if config else {}
    if plain(changes.pop("task", task.name)) != plain(task.name):
        raise ProbeError(f"{config} is for another task than {task.name}")
    if "heads" in keys:
        changes = {key: value for key, value in changes.items() if key not in ("read_heads", "write_heads")}
    return changes | {normal_key(key): value for key, value in {**named, **assigned}.items() if normal_key(key) in keys}


def _work_left(cell: Cell, seeds: range) -> Work:
    finished = finished_seeds(cell.path)
    stale = [seed for seed in finished if not writing.has_traces(cell.path, seed, cell.traces)]
    return Work(cell, sorted({*seeds} - {*finished}) if finished else seeds, stale)


def _say_what_is_inherited(homes: list[Home], display: Display) -> None:
    for home in (home for home in homes if home.inherited):
        kept = ", ".join(f"{key}={value}" for key, value in home.inherited.items())
        display.say(f"{home.path.name} keeps the settings that it was begun with, which are not the recipe's: {kept}")


def _warn_of_small_memories(work: list[Work], display: Display) -> None:
    for cell, _, _ in work:
        task, locations = cell.settings.task, cell.settings.flat().get("locations", math.inf)
        if (needed := task.rows_needed(task.largest_sizes)) > locations:
            display.say(
                f"warning: {cell.path.name} has {locations} locations, but {task.name} episodes fill up to {needed}"
            )


def _workers(work: list[Work], asked: int | None) -> int:
    fitting = estimates.workers_that_fit([part.cell for part in work])
    return min(asked or loky.cpu_count(), fitting, sum(part.runs for part in work))


def _errands(work: list[Work], plans: list[jobs.Plan], display: Display) -> Iterator[dispatch.Errand]:
    for (cell, to_train, to_retrace), plan in zip(work, plans, strict=True):
        yield from dispatch.training_errands(cell, to_train, plan, display)
        yield from (dispatch.retrace(cell, seed, plan, display) for seed in to_retrace)
