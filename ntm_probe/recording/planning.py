"""Where each recording will train, and how long that will take."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ntm_probe import resources
from ntm_probe.engines import DEVICES, ENGINES
from ntm_probe.errors import ProbeError
from ntm_probe.recording import jobs, writing
from ntm_probe.recording.cells import Cell
from ntm_probe.recording.format import MANIFEST, SEED_MANIFEST, SeedManifest, finished_seeds, read_json, seed_folder
from ntm_probe.recording.jobs import Plan
from ntm_probe.recording.workers import Pool
from ntm_probe.wording import counted

#: How a GPU compares with CPU workers, in parameters × episodes. These are measured once and then fixed, so that the
#: choice does not turn on a noisy timing.
GPU_STEP = 1e6  # A core gets through this much while a GPU launches the kernels of one step.
GPU_START = 5e11  # And this much while a GPU starts up.
GPU_CORES = 12  # Once it is going, a GPU does the work of this many.


class Work(NamedTuple):
    """What is left to do in one recording."""

    cell: Cell
    to_train: Sequence[int]
    to_retrace: list[int]

    @property
    def runs(self) -> int:
        return len(self.to_train) + len(self.to_retrace)


def make_plans(pool: Pool, work: list[Work], engine: str, device: str) -> list[Plan]:
    """One at a time, so that one worker compiles and the others find its cache. A second does part of that."""
    if pool.size() > 1 and not pool.is_cluster and engine != "torch" and work[0].to_train:
        pool.executor.submit(jobs.compile_for_running, work[0].cell.settings)  # The rehearsal reports any fault.
    return [_plan_as_begun(pool, part, engine, device) for part in work]


def _plan_as_begun(pool: Pool, work: Work, engine: str, device: str) -> Plan:
    """`auto` keeps the device and the engine that the recording's seeds began on, since each rounds differently.

    A seed in training is never moved unasked. New seeds follow the finished ones if this machine can.
    """
    cell, seeds = work.cell, work.to_train
    if not (seeds and cell.settings.training and (cell.path / MANIFEST).exists()):
        return _plan(pool, work, engine, device)
    unfinished = writing.unfinished_on(cell.path, set(seeds), cell.settings)
    places = unfinished or _finished_on(cell.path)
    devices, engines = {place[0] for place in places}, {place[1] for place in places}
    try:
        kept_device, kept_engine = _kept("device", device, devices, DEVICES), _kept("engine", engine, engines, ENGINES)
        return _plan(pool, work, kept_engine, kept_device)
    except ProbeError as error:
        if unfinished:
            began = " and ".join(sorted(f"{place[0]} ({place[1]} engine)" for place in unfinished))
            raise ProbeError(f"the unfinished seeds of {cell.path} began on {began}: {error}") from None
    return _plan(pool, work, engine, device)


def _finished_on(recording: Path) -> set[tuple[str, str]]:
    folders = (seed_folder(recording, seed) for seed in finished_seeds(recording))
    manifests = (read_json(SeedManifest, folder / SEED_MANIFEST) for folder in folders)
    return {(manifest.device, manifest.engine) for manifest in manifests}


def _kept(kind: str, asked: str, used: set[str], choices: Sequence[str]) -> str:
    used = used.intersection(choices)  # A seed that has been moved already, as on "cpu+cuda", has none to keep.
    if asked != "auto" or not used:
        return asked
    if len(used) > 1:
        raise ProbeError(f"name the {kind} to go on with")
    return used.pop()


def _plan(pool: Pool, work: Work, engine: str, device: str) -> Plan:
    settings, seeds = work.cell.settings, len(work.to_train)
    takes_gpu = device == "cuda" or (
        device == "auto"
        and engine != "torch"
        and not pool.is_cluster
        and favours_gpu(work.cell, seeds, pool.size())
        and pool.executor.submit(jobs.has_fused_gpu, settings).result()
    )
    rehearsal = pool.executor.submit(jobs.rehearse, settings, 0 if takes_gpu else seeds, engine, "cpu")
    if not takes_gpu:
        return rehearsal.result()
    plan = pool.gpu_executor.submit(jobs.rehearse, settings, math.ceil(seeds / pool.gpus()), engine, "cuda").result()
    rehearsal.result()  # The cores, which will finish the seeds, have compiled meanwhile.
    return plan


def favours_gpu(cell: Cell, seeds: int, workers: int) -> bool:
    """Whether a GPU would train these seeds sooner than that many CPU workers."""
    task, training = cell.settings.task, cell.settings.training
    if training is None:
        return False
    steps = training.max_sequences / training.batch * task.most_steps(task.largest_sizes)
    one_step = cell.settings.parameters * training.batch
    on_cores = steps * one_step * math.ceil(seeds / workers)
    return GPU_START + steps * (GPU_STEP + one_step * seeds / GPU_CORES) < on_cores


def forecast(pool: Pool, work: list[Work], plans: list[Plan], disk: int) -> str:
    workers = pool.size()
    seconds = sum(
        math.ceil(len(part.to_train) / plan.seeds_per_job)
        * training.max_sequences
        * plan.seconds_per_sequence
        / (pool.gpus() if plan.device == "cuda" else workers)
        for part, plan in zip(work, plans, strict=True)
        if (training := part.cell.settings.training)
    )
    runs = counted(sum(part.runs for part in work), "run")
    if len(work) > 1:
        runs += f" in {len(work)} recordings"
    where = "; ".join(sorted({f"{plan.device}, {plan.engine} engine" for plan in plans}))
    return (
        f"{runs}, on {counted(workers, 'worker')} ({where}): about {resources.in_seconds(seconds)} "
        f"of training if none stops early, and at most {resources.in_bytes(disk)} of disk."
    )
