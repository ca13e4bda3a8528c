"""What the engines that take all seeds in one pass share: episodes as tensors [seed, episode, step, ...]."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ntm_probe.engines.cuda_graphs import Graphs
from ntm_probe.engines.learner import Learner
from ntm_probe.tasks import Episodes

STEP_MULTIPLE = 8  # Batches are padded to a multiple of this many steps, so that few CUDA graphs are captured.


class StagedLearner(Learner):
    """Sends a whole round of episodes to the device, and takes each batch in one pass."""

    graphs: Graphs | None = None

    @abstractmethod
    def forward(self, seen: Tensor) -> Tensor:
        """The logits, from what the controller sees."""

    @abstractmethod
    def backward(self, seen: Tensor, target: Tensor, scored: Tensor) -> Tensor:
        """Fills `gradient`, and returns each seed's mean cost. Padding is not scored. Nothing waits for the device."""

    def gradients(self, episodes: Sequence[Episodes], batch: int) -> Iterator[Tensor]:
        multiple = STEP_MULTIPLE if self.graphs else 1
        longest = np.max([part.valid.sum(1).reshape(-1, batch).max(1) for part in episodes], 0)
        lengths = np.minimum(-(-longest // multiple) * multiple, longest.max()).tolist()
        inputs, shown, target, scored = (
            self._stack([getattr(part, name) for part in episodes], max(lengths))
            for name in ("input", "shown", "target", "scored")
        )
        seen = self.models[0].encode(inputs, shown)
        for index, steps in enumerate(lengths):
            parts = [data[:, index * batch : (index + 1) * batch, :steps] for data in (seen, target, scored)]
            yield self.graphs.replay(self.backward, *parts) if self.graphs else self.backward(*parts)

    def logits(self, episodes: Episodes) -> np.ndarray:
        seen = self.models[0].encode(
            *(self._stack([data], episodes.steps) for data in (episodes.input, episodes.shown))
        )
        with torch.no_grad():
            return self.forward(seen.expand(len(self.models), -1, -1, -1)).numpy(force=True)

    def _stack(self, arrays: list[np.ndarray], steps: int) -> Tensor:
        """On the device, padded or cut to `steps`."""
        stacked = self.parameters.new_zeros(len(arrays), len(arrays[0]), steps, *arrays[0].shape[2:])
        for row, array in zip(stacked, arrays, strict=True):
            row[:, : array.shape[1]] = torch.from_numpy(array[:, :steps]).to(row.device)
        return stacked


def mean_bits(logits: Tensor, target: Tensor, scored: Tensor) -> Tensor:
    """Each seed's mean cost."""
    nats = binary_cross_entropy_with_logits(logits, target, scored[..., None], reduction="none")
    return nats.sum((2, 3)).mean(1) / math.log(2)
