"""A patch sweep against the usual loop of one eager, hooked run for each cell: python benchmarks/patch_sweep.py [REC]

Both do 3 hook points × 41 steps × 64 episodes of copy, on one thread. The sweep does both directions, each with its
sham. It is compared with a loop over both directions and no sham, which is half the work.
"""

import sys
import time

import numpy as np
import torch

import ntm_probe
from ntm_probe.analysis.subjects import Cohort, Subject
from ntm_probe.models.build import build_network
from ntm_probe.models.settings import NetworkSettings

HOOKS, EPISODES, TARGET = ["read_weights", "memory", "controller"], 64, 10


@torch.no_grad()
def eager_loop(model: ntm_probe.NTM, task: ntm_probe.Task) -> np.ndarray:
    """`restored` [hook, step, direction], from whole runs in PyTorch."""
    clean = task.sample(EPISODES, length=20)
    pair = [task.corrupt(clean, "item", np.random.default_rng(0)), clean]
    runs = [model(episodes, keep=[*HOOKS, "logits", "output"]) for episodes in pair]
    restored = np.zeros((len(HOOKS), clean.steps, 2))
    for hook, step, direction in np.ndindex(restored.shape):
        own, donor = runs[direction], runs[1 - direction]
        patch = ntm_probe.Set(HOOKS[hook], donor[HOOKS[hook]][:, step], step=step)
        logits = model(pair[direction], [patch], keep=["logits"])["logits"]
        weight = (donor["output"] - own["output"]) * torch.from_numpy(clean.scored)[..., None]
        whole = (weight * (donor["logits"] - own["logits"])).sum()
        restored[hook, step, direction] = (weight * (logits - own["logits"])).sum() / whole
    return restored


def main() -> None:
    torch.set_num_threads(1)
    task = ntm_probe.get_task("copy")
    if len(sys.argv) > 1:
        recording = ntm_probe.load(sys.argv[1])
        model = recording.model(recording.seeds[0])
    else:
        model = build_network(task, NetworkSettings(), seed=0)
    cohort = Cohort(task, "benchmark", [Subject(0, model, solved=True)])
    ntm_probe.patch(cohort, HOOKS, at={"length": 2}, episodes=2)  # Compiles the kernel.

    start = time.perf_counter()
    table = ntm_probe.patch(cohort, HOOKS, at={"length": 20}, episodes=EPISODES)
    middle = time.perf_counter()
    expected = eager_loop(model, task)
    sweep, loop = middle - start, time.perf_counter() - middle

    print(f"sweep, with shams       {sweep:6.2f} s")
    print(f"eager loop, no shams    {loop:6.2f} s")
    print(f"speed-up                {loop / sweep:6.1f} times (target: {TARGET})")
    print(f"largest disagreement    {np.abs(table.restored.to_numpy() - expected.ravel()).max():.1e}")


if __name__ == "__main__":
    main()
