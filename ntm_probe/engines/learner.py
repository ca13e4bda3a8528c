"""What training needs of an engine: gradients for several seeds, in one buffer [seed, parameter]."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes


class Learner(ABC):
    """Models of one architecture, on one device. Their parameters become views of the rows of `parameters`."""

    restack_below = (
        1.0  # When under this share of its seeds is still training, a new one for just those is worth making.
    )

    def __init__(self, models: Sequence[Machine]) -> None:
        self.models = models
        self.parameters = torch.stack([parameters_to_vector(model.parameters()).detach() for model in models])
        self.gradient = torch.zeros_like(self.parameters)
        for model, row in zip(models, self.parameters, strict=True):
            vector_to_parameters(row, model.parameters())

    @abstractmethod
    def gradients(self, episodes: Sequence[Episodes], batch: int) -> Iterator[Tensor]:
        """Goes through each seed's own episodes, `batch` at a time.

        For each batch it fills `gradient` at the `parameters` of that moment, and yields the mean bits [seed].
        """

    @abstractmethod
    def logits(self, episodes: Episodes) -> np.ndarray:
        """Every seed's logits [seed, episode, step, output_channel] on the same episodes."""


def named_views[Flat: (Tensor, np.ndarray)](model: Machine, flat: Flat) -> dict[str, Flat]:
    """The model's parameters by name, as views of a flat buffer [..., parameter]."""
    views, end = {}, 0
    for name, parameter in model.named_parameters():
        start, end = end, end + parameter.numel()
        views[name] = flat[..., start:end].reshape(*flat.shape[:-1], *parameter.shape)
    return views
