"""What a worker does. A job takes plain data and returns plain data, and touches no file, so it can run anywhere.

The imports are lazy, which spares the caller PyTorch.
"""

import copy
import time
from itertools import pairwise
from typing import NamedTuple

lazy import torch

from ntm_probe.checks.faults import checking
from ntm_probe.recording.format import Files, TraceOptions
from ntm_probe.registry import is_built_in
from ntm_probe.training.settings import Settings
from ntm_probe.training.state import SeedState
lazy from ntm_probe.checks.models import check_model
lazy from ntm_probe.engines.choice import choose_device, choose_engine, fused_obstacle, run_tensors
lazy from ntm_probe.engines.stacked import seeds_that_fit
lazy from ntm_probe.models.machine import Machine
lazy from ntm_probe.recording.encoding import seed_files, trace_files
lazy from ntm_probe.recording.weights import restore
lazy from ntm_probe.training.learners import Learners
lazy from ntm_probe.training.loop import train

STRETCH_SECONDS = {"cpu": 1.5, "cuda": 10.0}  # A job on a GPU begins by capturing its graphs.
MOST_STACKED = 64_000_000  # Parameters in one job, whose state is then 1 GB. Each copy of it lies in main memory.


class Plan(NamedTuple):
    """How a worker will train one recording."""

    engine: str
    device: str
    seeds_per_job: int = 1
    seconds_per_sequence: float = 0.0  # For one job's seeds.
    tracing_engine: str = "auto"  # Scores and traces are always taken on the CPU, by all workers at once.


def has_fused_gpu(settings: Settings) -> bool:
    """Whether this worker has a GPU on which the kernels can train this model."""
    return torch.cuda.is_available() and not fused_obstacle(settings.build(0), torch.device("cuda"), training=True)


def compile_for_running(settings: Settings) -> None:
    """Leaves the CPU kernel's forward pass in the cache, if the kernel takes this model."""
    fused_obstacle(settings.build(0), torch.device("cpu"), training=False)


def rehearse(settings: Settings, seeds: int, engine: str, device: str) -> Plan:
    """Checks that this worker can do the job, compiles what it needs, and times a few batches."""
    torch.set_num_threads(1)
    task, training, place = settings.task, settings.training, choose_device(device)
    model = _checked_model(settings).to(place)
    plan = Plan(choose_engine(engine, model, training=True), place.type, tracing_engine=engine)
    if place.type == "cpu":
        run_tensors(model, task.sample(1), keep=["logits"], engine=engine)
    if training is None or not training.max_sequences or not seeds:
        return plan
    if place.type == "cuda":
        longest = task.most_steps(task.largest_sizes)
        free = torch.cuda.mem_get_info()[0] // (2 if settings.small_memory else 1)  # Each memory has its own tape.
        fitting = seeds_that_fit(model, training.batch, longest, training.validation_episodes, free)
        plan = plan._replace(seeds_per_job=min(seeds, fitting, max(MOST_STACKED // settings.parameters, 1)))
    return plan._replace(seconds_per_sequence=_seconds_per_sequence(settings, plan))


def _seconds_per_sequence(settings: Settings, plan: Plan) -> float:
    """For episodes of middling size, with each memory that it trains in."""
    task, training = settings.task, settings.training
    assert training is not None
    middling = {name: (low + high + 1) // 2 for name, (low, high) in task.training_sizes.items()}
    episodes = task.sample(4 * training.batch, **middling)
    learners, seconds = Learners(settings, [0] * plan.seeds_per_job, plan.engine, plan.device), []
    for learner in filter(None, [learners.whole, learners.small]):
        times = []
        for costs in learner.gradients([episodes] * plan.seeds_per_job, training.batch):
            costs.cpu()
            times.append(time.perf_counter())
        seconds.append(min(later - at for at, later in pairwise(times)) / training.batch)
    whole = 1 / training.whole_memory_every if training.whole_memory_every else 0
    return whole * seconds[0] + (1 - whole) * seconds[-1]


def _checked_model(settings: Settings) -> Machine:
    """A mistake in a user's controller or memory is named here, before anything is written."""
    if all(map(is_built_in, settings.parts[1:])):
        return settings.build(0)
    with checking(f"the model {settings.model}"):
        model = settings.build(0)
    check_model(model, f"the model {settings.model}")
    return model


def advance(
    settings: Settings, states: list[SeedState], seconds: float, checkpoints: int, plan: Plan
) -> list[SeedState]:
    """Trains for about that many seconds, or until most seeds have stopped, so that the cores can finish those."""
    torch.set_num_threads(1)
    states = copy.deepcopy(states)  # A cluster may run a job twice on the same arguments.
    for state in states:
        state.engines, state.devices = sorted({*state.engines, plan.engine}), sorted({*state.devices, plan.device})
    left = sum(state.status == "training" for state in states) // 4
    return train(settings, states, seconds, checkpoints, plan.engine, plan.device, until_left=left)


def finish(settings: Settings, state: SeedState, traces: TraceOptions, plan: Plan) -> Files:
    """Scores and traces the kept weights."""
    return seed_files(settings, state, traces, plan.tracing_engine)


def retrace(settings: Settings, seed: int, weights: bytes, traces: TraceOptions, plan: Plan) -> Files:
    """New traces of a finished seed."""
    return trace_files(restore(settings, seed, weights), settings.task, traces, plan.tracing_engine)
