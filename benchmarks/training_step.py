"""Whole training steps on one core, sampling and optimiser included: copy at length 10, batch 8.

    python benchmarks/training_step.py                 # the fused kernel, eager PyTorch and torch.compile
    python benchmarks/training_step.py --device cuda   # 100 stacked seeds, eager and as CUDA graphs

The forms take turns, and each figure is the median of its turns. `torch.compile` needs a C++ compiler.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from threadpoolctl import threadpool_limits

from ntm_probe.engines.choice import choose_device, make_learner
from ntm_probe.engines.denormals import flushing_denormals
from ntm_probe.engines.learner import Learner
from ntm_probe.engines.stacked import StackedLearner
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import get_task
from ntm_probe.tasks.streams import Stream
from ntm_probe.training.optimiser import Optimiser
from ntm_probe.training.schedule import TrainingSettings
from ntm_probe.training.settings import resolve

TASK, LENGTH, BATCH, TURNS = get_task("copy"), 10, 8, 7


def trainer(learner: Learner, batches: int) -> Callable[[], float]:
    """A function that trains for some batches, and returns the sequences per second over all seeds."""
    parameters, seeds = learner.parameters, len(learner.models)
    moments, rng = parameters.new_zeros(2, *parameters.shape), Stream.TRAINING.rng(0)
    optimiser = Optimiser(TrainingSettings(), parameters, learner.gradient, moments, parameters.new_zeros(seeds))

    def turn() -> float:
        began = time.perf_counter()
        episodes = [TASK.generate(rng, batches * BATCH, {"length": LENGTH}) for _ in range(seeds)]
        for _ in learner.gradients(episodes, BATCH):
            optimiser.update(1e-3)
        assert parameters.isfinite().all()  # It also waits for a GPU.
        return seeds * batches * BATCH / (time.perf_counter() - began)

    return turn


def forms(model: str, device: torch.device) -> dict[str, Callable[[], float]]:
    """The fastest comes first."""

    def seeds(count: int) -> list[NTM]:
        return [resolve("copy", {"model": model}).build(seed).to(device) for seed in range(count)]

    if device.type == "cuda":
        return {
            "CUDA graphs, 100 seeds": trainer(StackedLearner(seeds(100)), 125),
            "eager, 100 seeds": trainer(StackedLearner(seeds(100), compiled=False), 10),
        }
    return {
        "fused": trainer(make_learner(seeds(1), "fused"), 125),
        "eager": trainer(StackedLearner(seeds(1)), 25),
        "torch.compile": trainer(StackedLearner(seeds(1), compiled=True), 25),
        "torch.compile, 10 seeds": trainer(StackedLearner(seeds(10), compiled=True), 10),
    }


def flops_per_sequence(model: str) -> float:
    """Matrix products alone, each once forward and twice backward."""
    ntm = resolve("copy", {"model": model}).build(0)
    weights = sum(parameter.numel() for name, parameter in ntm.named_parameters() if name.endswith("weight"))
    heads = ntm.controller.read_heads + ntm.controller.write_heads
    return 6 * (weights + 2 * heads * ntm.initial_memory.numel()) * (2 * LENGTH + 1)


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
    parser.add_argument("--device", default="cpu")
    device = choose_device(parser.parse_args().device)
    torch.set_num_threads(1)
    for model in "ntm-lstm", "ntm-ff":
        torch.compiler.reset()  # Or the limit on recompilation would send the last form back to eager.
        turns = forms(model, device)
        with threadpool_limits(1), flushing_denormals():
            rates = [[turn() for turn in turns.values()] for _ in range(1 + TURNS)][1:]  # The first compiles.
            peak = sgemm_flops()
        medians = dict(zip(turns, map(statistics.median, zip(*rates, strict=True)), strict=True))
        first, best = next(iter(medians.items()))
        print(f"{model}: sequences per second, and how many times faster {first} is")
        for name, rate in medians.items():
            print(f"  {name:26}{rate:10,.0f}{best / rate:8.1f}")
        if device.type == "cpu":
            used = best * flops_per_sequence(model)
            print(f"  fused reaches {used / 1e9:.0f} GFLOPS: {used / peak:.0%} of this core's sgemm, {peak / 1e9:.0f}")


if __name__ == "__main__":
    main()
