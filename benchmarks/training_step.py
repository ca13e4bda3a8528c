"""Whole training steps, sampling and optimiser included: the fused engine, eager PyTorch and torch.compile.

    python benchmarks/training_step.py [CASE ...]                 # on one core
    python benchmarks/training_step.py [CASE ...] --device cuda   # with 100 seeds stacked

The forms take turns, and each figure is the median of its turns. `torch.compile` needs a C++ compiler.
"""

import argparse
import itertools
import math
import statistics
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, NamedTuple

import torch
from threadpoolctl import threadpool_limits

import ntm_probe
from ntm_probe.engines.choice import choose_device, make_learner
from ntm_probe.engines.denormals import flushing_denormals
from ntm_probe.engines.learner import Learner
from ntm_probe.engines.stacked import StackedLearner
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, get_task
from ntm_probe.tasks.streams import Stream
from ntm_probe.training.helpers import Helpers, Threads
from ntm_probe.training.optimiser import Optimiser
from ntm_probe.training.schedule import TrainingSettings
from ntm_probe.training.settings import resolve

BATCH, TURNS, GPU_SEEDS = 8, 5, 100


class Case(NamedTuple):
    task: str
    changes: dict[str, Any]
    sizes: dict[str, int]

    def seeds(self, count: int, device: torch.device) -> list[Machine]:
        return [resolve(self.task, self.changes).build(seed).to(device) for seed in range(count)]

    @property
    def steps(self) -> int:
        return get_task(self.task).sample(1, **self.sizes).steps


@ntm_probe.register
class GRU(ntm_probe.Network):
    """A user's controller, as in docs/extending.md."""

    def __init__(self, wiring: Any, units: int = 100) -> None:
        super().__init__(wiring, units, layers=torch.nn.GRUCell(wiring.inputs + wiring.reads, units))

    def think(self, seen: torch.Tensor, reads: torch.Tensor, state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return {"controller": self.layers(torch.cat([seen, reads.flatten(1)], -1), state["controller"])}


CASES = {
    "ntm-lstm": Case("copy", {}, {"length": 10}),
    "ntm-ff": Case("copy", {"model": "ntm-ff"}, {"length": 10}),
    "many-heads": Case("sort", {"model": "ntm-ff", "heads": 4, "units": 100}, {}),  # Four of each kind.
    "long": Case("ngrams", {}, {}),  # 200 steps.
    "ntm-gru": Case("copy", {"model": "ntm-gru"}, {"length": 10}),
    "dnc-lstm": Case("copy", {"model": "dnc-lstm"}, {"length": 10}),
    "dnc-ff": Case("copy", {"model": "dnc-ff"}, {"length": 10}),
}


def trainer(case: Case, learner: Learner, steps: int) -> Callable[[], float]:
    """A function that trains on batches of about that many steps in all, and returns the sequences per second."""
    parameters, seeds, count = learner.parameters, len(learner.models), BATCH * max(steps // case.steps, 2)
    moments, turns = parameters.new_zeros(2, *parameters.shape), itertools.count()
    optimiser = Optimiser(TrainingSettings(), parameters, learner.gradient, moments, parameters.new_zeros(seeds))
    helpers = Threads() if parameters.is_cuda else Helpers()

    def draw(key: tuple[int, int]) -> Episodes:
        return get_task(case.task).generate(Stream.TRAINING.rng(*key), count, case.sizes)

    def turn() -> float:
        began, this = time.perf_counter(), next(turns)
        now, soon = ([(seed, at) for seed in range(seeds)] for at in (this, this + 1))
        for _ in learner.gradients(helpers.draw(draw, now, soon), BATCH):
            optimiser.update(1e-3)
        assert parameters.isfinite().all()  # It also waits for a GPU.
        if isinstance(helpers, Threads):
            wait(helpers.ahead.values())  # So each turn pays for one round of sampling.
        return seeds * count / (time.perf_counter() - began)

    return turn


def forms(case: Case, device: torch.device) -> dict[str, Callable[[], float]]:
    """The fused engine comes first. Slower forms take fewer batches in a turn."""
    usual = GPU_SEEDS if device.type == "cuda" else 1
    turns = {
        "fused": trainer(case, make_learner(case.seeds(usual, device), "fused"), 2625),
        "eager": trainer(case, StackedLearner(case.seeds(usual, device), compiled=False), 210),
        "torch.compile": trainer(case, StackedLearner(case.seeds(usual, device), compiled=True), 525),
    }
    if device.type == "cpu":
        turns["torch.compile, 10 seeds"] = trainer(case, StackedLearner(case.seeds(10, device), compiled=True), 210)
    return turns


def flops_per_sequence(case: Case) -> float:
    """Matrix products alone, each once forward and twice backward."""
    (model,) = case.seeds(1, torch.device("cpu"))
    weights = sum(parameter.numel() for name, parameter in model.named_parameters() if "weight" in name)
    heads = sum(model.shapes[hook][0] for hook in model.heads.values())
    links = math.prod(model.shapes.get("link", (0,))) * model.shapes["read_vector"][0]  # A DNC follows them both ways.
    return 6 * (weights + 2 * heads * model.initial_memory.numel() + 2 * links) * case.steps


def sgemm_flops() -> float:
    """The better of PyTorch's and NumPy's BLAS, on large square matrices."""
    square, times = torch.rand(1024, 1024), []
    for matrix in [square, square.numpy()] * TURNS:
        began = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - began)
    return 2 * 1024**3 / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    torch.set_num_threads(1)
    for name in arguments.cases:
        torch.compiler.reset()  # Or the limit on recompilation would send the last form back to eager.
        turns = forms(CASES[name], device)
        with threadpool_limits(1), flushing_denormals():
            rates = [[turn() for turn in turns.values()] for _ in range(1 + TURNS)][1:]  # The first compiles.
            peak = sgemm_flops()
        medians = dict(zip(turns, map(statistics.median, zip(*rates, strict=True)), strict=True))
        print(f"{name}: sequences per second over all seeds, and how many times faster fused is", flush=True)
        for form, rate in medians.items():
            print(f"  {form:26}{rate:10,.0f}{medians['fused'] / rate:8.1f}", flush=True)
        if device.type == "cpu":
            used = medians["fused"] * flops_per_sequence(CASES[name])
            print(f"  fused reaches {used / 1e9:.0f} GFLOPS: {used / peak:.0%} of this core's sgemm, {peak / 1e9:.0f}")


if __name__ == "__main__":
    main()
