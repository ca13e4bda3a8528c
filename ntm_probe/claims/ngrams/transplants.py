"""What the n-gram claims share: episodes with chosen bits, runs that pause, and rows that move between episodes."""

from collections.abc import Collection

import numpy as np
import torch

from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.ngrams import CONTEXTS

IN_USE = 0.25  # A head reads a row if it has this share of the head's largest weight,
MOST_ROWS = 4  # and is among this many.


def episodes_of(task: Task, bits: np.ndarray) -> Episodes:
    """The episodes that show these bits [episode, step], and then a 0, so that every one of them is scored."""
    bits = np.pad(bits, [(0, 0), (0, 1)]).astype(np.int8)
    sizes = {"length": np.full(len(bits), bits.shape[1])}
    return task.build(sizes, {"table": np.full((len(bits), CONTEXTS), 0.5), "bits": bits})


def advance(
    model: Machine, episodes: Episodes, steps: range, state: Values | None = None, keep: Collection[str] = ()
) -> tuple[dict[str, np.ndarray], Values]:
    """The traces of some steps, with `output` as [episode, step], and the state after them."""
    on_device = None if state is None else {name: part.to(model.initial_memory.device) for name, part in state.items()}
    traces, after = run_tensors(model, episodes, keep=["output", *keep], steps=steps, state=on_device)
    return {name: trace.numpy() for name, trace in traces.items()} | {"output": traces["output"].numpy()[..., 0]}, after


def rows_read(weights: np.ndarray) -> np.ndarray:
    """[..., location]: which rows any of the weightings [..., head, location] rests on."""
    ordered = np.sort(weights, -1)[..., ::-1]
    beyond = ordered[..., MOST_ROWS, None] if weights.shape[-1] > MOST_ROWS else 0
    return ((weights >= IN_USE * ordered[..., :1]) & (weights > beyond)).any(-2)


def transplant(
    memory: torch.Tensor, weights: np.ndarray, donor: torch.Tensor, donor_weights: np.ndarray
) -> torch.Tensor:
    """Memories in which the rows under `weights` [episode, head, location] are those under the donor's.

    A model that hands out rows as it meets contexts keeps them in other places in each episode, so the donor's memory
    is first turned until the two heads line up.
    """
    locations, every = weights.shape[-1], np.arange(len(weights))[:, None]
    for own, other in zip(weights.swapaxes(0, 1), donor_weights.swapaxes(0, 1), strict=True):
        turn = np.where(overlap(own, other) > 0.5, 0, other.argmax(-1) - own.argmax(-1))
        turned = donor[every, (np.arange(locations) + turn[:, None]) % locations]
        memory = torch.where(torch.from_numpy(rows_read(own[:, None]))[..., None], turned, memory)
    return memory


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The weight that two weightings have in common, from 0 to 1."""
    return np.minimum(first, second).sum(-1)


def share_of(change: np.ndarray, expected: np.ndarray) -> float:
    """The slope of `change` on `expected`: 1 if it is just that, and 0 if it is unrelated or nothing was expected."""
    return float((change * expected).sum() / ((expected**2).sum() + 1e-9))
