"""Whether a model still gives a stored score. That tells the settings of a seed whose files do not state them."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task

SAME = 1e-6  # Scores this close need no second look.
ROUNDING = 1e-4  # How closely two engines or devices agree on one pass.
SHAKES, MARGIN = 4, 10


def differing_score(model: Machine, task: Task, episodes: Episodes, stored: float, engine: str) -> float | None:
    """The model's score, if rounding cannot explain why it is not the stored one.

    A half-trained model can magnify rounding until whole episodes change. So a gap is held against how far this model's
    own score moves when its weights are shaken by `ROUNDING`.
    """

    def score(model: Machine) -> float:
        with _as_in_training():
            logits = run_tensors(model, episodes, keep=["logits"], engine=engine).traces["logits"]
        return float(task.score_logits(episodes, logits.numpy())[task.score].mean())

    found = score(model)
    if math.isclose(found, stored, rel_tol=SAME, abs_tol=1e-9):
        return None
    spread = max(abs(score(_shaken(model, seed)) - found) for seed in range(SHAKES))
    return None if abs(found - stored) <= MARGIN * spread else found


def _shaken(model: Machine, seed: int) -> Machine:
    shaken, generator = copy.deepcopy(model), torch.Generator().manual_seed(seed)
    for parameter in shaken.parameters():
        parameter.data *= 1 + ROUNDING * torch.randn(parameter.shape, generator=generator)
    return shaken


@contextmanager
def _as_in_training() -> Iterator[None]:
    """One thread, and none of the hooks that a user has put on every module for their own runs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    tables = [(hooks, hooks.copy()) for hooks in (_global_forward_hooks, _global_forward_pre_hooks)]
    for hooks, _ in tables:
        hooks.clear()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        for hooks, saved in tables:
            hooks.update(saved)
