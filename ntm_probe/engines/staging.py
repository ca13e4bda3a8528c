"""Episodes as the tensors [seed, episode, step, ...] that the engines which stack seeds train on."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Episodes

STEP_MULTIPLE = 8  # On a GPU, batches are padded to a multiple of this many steps, so that few graphs are captured.


def padded_batches(model: NTM, episodes: Sequence[Episodes], batch: int) -> Iterator[tuple[Tensor, ...]]:
    """For each batch, what the controller sees, the target, and which steps are scored. All go to the device first."""
    multiple = STEP_MULTIPLE if model.initial_memory.is_cuda else 1
    longest = np.max([part.valid.sum(1).reshape(-1, batch).max(1) for part in episodes], 0)
    lengths = np.minimum(-(-longest // multiple) * multiple, longest.max()).tolist()
    inputs, shown, target, scored = (
        _stack(model, [getattr(part, name) for part in episodes], max(lengths))
        for name in ("input", "shown", "target", "scored")
    )
    seen = model.encode(inputs, shown)
    for index, steps in enumerate(lengths):
        yield tuple(data[:, index * batch : (index + 1) * batch, :steps] for data in (seen, target, scored))


def shared_input(model: NTM, episodes: Episodes) -> Tensor:
    """What the controller sees of episodes that all seeds share, with a seed axis of size 1."""
    return model.encode(*(_stack(model, [data], episodes.steps) for data in (episodes.input, episodes.shown)))


def mean_bits(logits: Tensor, target: Tensor, scored: Tensor) -> Tensor:
    """Each seed's mean cost."""
    nats = binary_cross_entropy_with_logits(logits, target, scored[..., None], reduction="none")
    return nats.sum((2, 3)).mean(1) / math.log(2)


def _stack(model: NTM, arrays: list[np.ndarray], steps: int) -> Tensor:
    """Padded or cut to `steps`, where the model is."""
    stacked = model.initial_memory.new_zeros(len(arrays), len(arrays[0]), steps, *arrays[0].shape[2:])
    for row, array in zip(stacked, arrays, strict=True):
        row[:, : array.shape[1]] = torch.from_numpy(array[:, :steps]).to(row.device)
    return stacked
