"""The clean and the corrupted run between which `patch` moves values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.heads import Roll
from ntm_probe.models.hooks import WEIGHTINGS
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream

Corruption = str | Callable[[Episodes], Episodes]

POSITIONS = ("head-position", "read-position", "write-position")
DISPLACEMENT = {"read": 3, "write": -2}  # Unequal, so that a read head does not follow the write head.


@dataclass(frozen=True, eq=False)
class Pairs:
    """One batch that holds the clean episodes, and then their corrupted twins in the same order."""

    corruption: str
    episodes: Episodes
    displaced: dict[str, np.ndarray]  # For each kind of head, [episode, step]: it is moved there.

    def __len__(self) -> int:
        return len(self.episodes) // 2

    def displacements(self, steps: range, rows: np.ndarray | slice = slice(None)) -> list[Roll]:
        """The interventions that corrupt those steps of `episodes[rows]`."""
        return [
            Roll(WEIGHTINGS[head], DISPLACEMENT[head], where=where[rows])
            for head, where in self.displaced.items()
            if where[rows, steps.start : steps.stop].any()
        ]


def choose_corruption(corrupt: Corruption | None, task: Task, model: Machine, hooks: Sequence[str]) -> Corruption:
    """The corruption that `corrupt` names. Changing an item moves no head, so weightings default to `head-position`."""
    if callable(corrupt):
        return corrupt
    positions = POSITIONS if len(model.heads) == 2 else tuple(f"{head}-position" for head in model.heads)
    if corrupt is not None:
        return choose(f"corruption of {task.name}", corrupt, [*task.corruptions, *positions])
    only_weightings = all(model.hooks[hook].is_weighting for hook in hooks)
    choices = positions if only_weightings and positions else (*task.corruptions, *positions)
    if not choices:
        raise ProbeError(f"task {task.name!r} has no corruption; pass corrupt=, a function from episodes to twins")
    return choices[0]


def make_pairs(clean: Episodes, corruption: Corruption, hooks: Sequence[str]) -> list[tuple[Pairs, list[str]]]:
    """The pairs of runs, each with the hook points that are patched between them.

    With both kinds of head displaced, putting one back would restore little. So `head-position` displaces, for a head's
    hook point, that kind of head alone; and for the others, each kind that `hooks` name, or both if they name neither.
    """
    if callable(corruption):
        return [(Pairs("custom", _join(clean, corruption(clean)), {}), list(hooks))]
    if corruption not in POSITIONS:
        corrupted = clean.task.corrupt(clean, corruption, Stream.CORRUPTION.rng(0))
        return [(Pairs(corruption, _join(clean, corrupted), {}), list(hooks))]

    groups: dict[tuple[str, ...], list[str]] = {}
    for hook in hooks:
        heads = _heads_in([corruption]) or _heads_in([hook]) or _heads_in(hooks) or tuple(DISPLACEMENT)
        groups.setdefault(heads, []).append(hook)
    return [(_displace(clean, corruption, heads), group) for heads, group in groups.items()]


def _heads_in(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(head for head in DISPLACEMENT if any(name.startswith(head) for name in names))


def _displace(clean: Episodes, corruption: str, heads: Sequence[str]) -> Pairs:
    # Where answers begin at once, as in a task of prediction, the memory first needs time to hold something.
    read_step = np.maximum(clean.scored.argmax(1), clean.valid.sum(1) // 4)
    steps = {"read": read_step, "write": read_step // 2}
    moved = {head: np.arange(clean.steps) == steps[head][:, None] for head in heads}
    return Pairs(corruption, _join(clean, clean), {head: np.vstack([at & False, at]) for head, at in moved.items()})


def _join(clean: Episodes, corrupted: Episodes) -> Episodes:
    if not isinstance(corrupted, Episodes) or not np.array_equal(clean.phase, corrupted.phase):
        raise ProbeError("a corruption must give Episodes with the same phases at the same steps as the clean ones")

    def both(first: Any, second: Any) -> Any:
        if isinstance(first, dict):
            return {name: both(first[name], second[name]) for name in first}
        return np.concatenate([first, second])

    parts = {name: both(value, getattr(corrupted, name)) for name, value in vars(clean).items() if name != "task"}
    return replace(clean, **parts)
