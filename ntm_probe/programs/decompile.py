"""`decompile`: each seed's program, its check, and its diagnosis."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import loky
import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from ntm_probe.analysis.model_sets import SeedModel, Source, gather
from ntm_probe.analysis.sizes import At, far_sizes, size_combinations
from ntm_probe.errors import ProbeError
from ntm_probe.programs.check import Verdict, check_program
from ntm_probe.programs.diagnosis import Diagnoser
from ntm_probe.programs.experiments import Experiments
from ntm_probe.programs.network import Network, has_heads, has_memory
from ntm_probe.programs.outline import outline_of
from ntm_probe.programs.program import Program
from ntm_probe.programs.results import Census, Decompiled, Reach
from ntm_probe.programs.search.stages import find_and_check
from ntm_probe.tasks import Episodes, Task

SEARCH, CHECK, FAR = 1601, 1602, 1603  # The seeds of three sets of episodes, which share none.
SEARCH_STEPS, CHECK_STEPS, FAR_STEPS = 3200, 10_000, 6000  # In all the episodes of each, within these bounds:
SEARCH_EPISODES, CHECK_EPISODES, FAR_EPISODES = (16, 160), (48, 384), (4, 32)
TRIALS = 3  # Of each kind, in each episode of the check.
SEARCH_TRIALS = 6, 400  # The fewest of each kind, in each episode and in all.
MAX_TRAINING_STEPS, MAX_FAR_STEPS = 2000, 20_000  # In one episode.


def decompile(
    source: Source,
    task: Task | str | None = None,
    *,
    check: Program | str | os.PathLike[str] | None = None,
    at: At | None = None,
    seeds: Collection[int] | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
) -> pd.DataFrame:
    """A row for each seed, with the program that it runs and that program's scores under intervention.

    With `check`, a `Program` or its file, that one is checked and none is searched for. With `at`, there is a row for
    each seed and size, which says where the network leaves its program. `take_census` gives all this as objects.
    """
    options = {"seeds": seeds, "set": set, "checkpoint": checkpoint, "solved_below": solved_below}
    return take_census(source, task, check=check, at=at, **options).table()


def take_census(
    source: Source,
    task: Task | str | None = None,
    *,
    check: Program | str | os.PathLike[str] | None = None,
    at: At | None = None,
    **options: Any,
) -> Census:
    """As `decompile`, with the seeds grouped by algorithm."""
    given = _as_program(check)
    models = gather(source, task, **options)
    task, members = models.task, models.members
    all_sizes = size_combinations(task, at) if at else []
    _check_lengths(task, all_sizes)
    if not has_memory(members[0].model):
        seeds = [Decompiled(member.seed, member.solved, member.sequences) for member in members]
        return Census(models.name, task.name, seeds, [f"{models.name} has no memory, so no program can be faithful."])
    if not has_heads(members[0].model):
        raise ProbeError(f"the memory of {models.name} has no read and write heads, and a program is about those")

    checking = _sample(task, CHECK, CHECK_STEPS, CHECK_EPISODES)
    verdicts: Iterator[tuple[Verdict, Experiments]] = _verdicts(task, members, checking, given)
    shown = track(
        verdicts,
        "Decompiling",
        len(members),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    seeds = [_decompiled(task, member, *found, all_sizes) for found, member in zip(shown, members, strict=True)]
    return Census(models.name, task.name, seeds, [_count_of(seeds, given)])


def _verdicts(
    task: Task, members: list[SeedModel], checking: Episodes, given: Program | None
) -> Iterator[tuple[Verdict, Experiments]]:
    """Networks run here. The searches hold Python's lock, so each takes a process, which needs no PyTorch."""
    searching = _sample(task, SEARCH, SEARCH_STEPS, SEARCH_EPISODES)
    search_trials = max(SEARCH_TRIALS[0], SEARCH_TRIALS[1] // len(searching))
    phases = np.array([*task.phases, ""])[checking.phase]
    workers = min(loky.cpu_count(), len(members))
    pool = loky.ProcessPoolExecutor(workers) if workers > 1 and given is None else None
    waiting: list[tuple[Future[Verdict], Experiments]] = []
    try:
        for member in members:
            network = Network(member.model)
            experiments = network.experiment(checking, TRIALS, np.random.default_rng(CHECK))
            if given is not None:
                yield check_program(given, experiments, phases), experiments
                continue
            job = network.experiment(searching, search_trials, np.random.default_rng(SEARCH)), experiments, phases
            if pool is None:
                yield find_and_check(*job), experiments
                continue
            waiting.append((pool.submit(find_and_check, *job), experiments))
            if len(waiting) > 2 * workers:
                future, experiments = waiting.pop(0)
                yield future.result(), experiments
        yield from ((future.result(), experiments) for future, experiments in waiting)
    finally:
        if pool is not None:
            pool.shutdown(kill_workers=True)


def _decompiled(
    task: Task, member: SeedModel, verdict: Verdict, experiments: Experiments, all_sizes: list[dict[str, int]]
) -> Decompiled:
    seed, network = Decompiled(member.seed, member.solved, member.sequences, *verdict), Network(member.model)
    if not seed.faithful:
        return seed
    reach = []
    for sizes in far_sizes(task):
        episodes = _sample(task, FAR, FAR_STEPS, FAR_EPISODES, sizes)
        outputs = network.behaviour(episodes).output, verdict.program.run(episodes.input, episodes.shown)
        right = [np.where(episodes.target > 0.5, one > 0.5, one <= 0.5)[episodes.scored].all(-1) for one in outputs]
        reach.append(Reach(sizes, *(float(one.mean()) for one in right)))
    if all_sizes:
        diagnoser = Diagnoser(network, verdict.program, verdict.wiring, experiments)
        found = [diagnoser.diagnose(_sample(task, FAR, FAR_STEPS, FAR_EPISODES, sizes), sizes) for sizes in all_sizes]
        seed = replace(seed, diagnoses=found)
    return replace(seed, outline=outline_of(verdict.program, experiments), reach=reach)


def _sample(task: Task, seed: int, steps: int, bounds: tuple[int, int], sizes: Mapping[str, int] = {}) -> Episodes:
    """Episodes with about so many steps in all."""
    episodes = task.sample(bounds[1], seed, **sizes)
    return episodes[: max(int(np.searchsorted(episodes.valid.sum(1).cumsum(), steps)), bounds[0])]


def _as_program(check: Program | str | os.PathLike[str] | None) -> Program | None:
    if check is None or isinstance(check, Program):
        return check
    if not isinstance(check, str | os.PathLike):
        raise ProbeError(f"check takes a Program or the path of one, not {type(check).__name__}")
    return Program(check) if isinstance(check, str) and "\n" in check else Program.load(check)


def _check_lengths(task: Task, all_sizes: list[dict[str, int]]) -> None:
    for sizes, limit in (task.largest_sizes, MAX_TRAINING_STEPS), *((sizes, MAX_FAR_STEPS) for sizes in all_sizes):
        if (steps := task.most_steps(sizes)) > limit:
            raise ProbeError(f"an episode of sizes {sizes} has {steps:,} steps; the limit for decompile is {limit:,}")


def _count_of(seeds: list[Decompiled], given: Program | None) -> str:
    faithful = sum(seed.faithful for seed in seeds)
    if given is not None:
        return f"{given.name} is faithful to {faithful} of {len(seeds)} seeds."
    return f"A faithful program was found for {faithful} of {len(seeds)} seeds."
