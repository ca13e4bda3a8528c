"""A patch sweep against the usual loop of one eager, hooked run for each cell: python benchmarks/patch_sweep.py [REC]

Both fill in the same table: 3 hook points × 41 steps × 64 episodes of copy, in both directions, each with its sham. The
times are CPU time on one thread. The loop's time with no shams, which is half of its work, is shown as well.
"""

import sys
import time

import numpy as np
import torch

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.analysis.patch_sweep import sham
from ntm_probe.training.settings import resolve

HOOKS, EPISODES, TARGET = ["read_weights", "memory", "controller"], 64, 10


@torch.no_grad()
def eager_loop(model: ntm_probe.NTM, task: ntm_probe.Task, column: str) -> np.ndarray:
    """The column `restored` or `sham` [hook, step, direction], from whole runs in PyTorch."""
    clean = task.sample(EPISODES, length=20)
    pair = [task.corrupt(clean, "item", np.random.default_rng(0)), clean]
    runs = [model(episodes, keep=[*HOOKS, "logits", "output"]) for episodes in pair]
    restored = np.zeros((len(HOOKS), clean.steps, 2))
    for hook, step, direction in np.ndindex(restored.shape):
        own, donor = runs[direction], runs[1 - direction]
        values = torch.cat([run[HOOKS[hook]][:, step] for run in (own, donor)])
        patched = values.roll(EPISODES, 0)
        if column == "sham":
            patched = sham(model.hooks[HOOKS[hook]], values, patched, torch.ones(len(values), dtype=torch.bool))
        patch = ntm_probe.Set(HOOKS[hook], patched[:EPISODES], step=step)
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
        model = resolve(task, {"recipe": "paper"}).build(0)
    model_set = ModelSet(task, "benchmark", [SeedModel(0, model, solved=True)])
    ntm_probe.patch(model_set, HOOKS, at={"length": 2}, episodes=2)  # Compiles the kernel.

    start = time.process_time()
    table = ntm_probe.patch(model_set, HOOKS, at={"length": 20}, episodes=EPISODES)
    sweep, start, gaps = time.process_time() - start, time.process_time(), []
    print(f"{'sweep':32}{sweep:6.2f} s")
    for column, label in ("restored", "eager loop, with no shams"), ("sham", f"eager loop (target: {TARGET} times)"):
        gaps.append(np.abs(table[column].to_numpy() - eager_loop(model, task, column).ravel()).max())
        loop = time.process_time() - start
        print(f"{label:32}{loop:6.2f} s, {loop / sweep:.1f} times the sweep")
    print(f"largest disagreement: {max(gaps):.1e}")


if __name__ == "__main__":
    main()
