"""The optimisers, over buffers [seed, parameter]. Nothing here mixes one seed's numbers with another's."""

import torch
from torch import Tensor

from ntm_probe.training.schedule import TrainingSettings

MOMENTS = {"adam": 2, "rmsprop": 3}  # The running averages that each keeps for a parameter.


class Optimiser:
    """Updates `parameters` in place. `moments` [moment, seed, parameter] and `steps` [seed] are its state."""

    def __init__(
        self, settings: TrainingSettings, parameters: Tensor, gradient: Tensor, moments: Tensor, steps: Tensor
    ) -> None:
        self.settings, self.parameters, self.gradient = settings, parameters, gradient
        self.moments, self.steps = moments, steps
        self._by_seed = [list(buffer) for buffer in (parameters, gradient, *moments)]
        self._steps_by_seed = list(steps)

    def update(self, rate: float) -> None:
        self.steps += 1
        (self._adam if self.settings.optimiser == "adam" else self._rmsprop)(rate)

    def _adam(self, rate: float) -> None:
        """The operation behind `torch.optim.AdamW(fused=True)`, whose Python wrapper would cost as much as a step."""
        settings, norm = self.settings, torch.linalg.vector_norm(self.gradient, dim=1, keepdim=True)
        self.gradient *= norm.clamp_(min=settings.clip).reciprocal_().mul_(settings.clip)
        self.gradient.nan_to_num_(0)  # A gradient that overflowed has no direction, so its batch is passed over.
        parameters, gradients, means, squares = self._by_seed
        torch._fused_adamw_(
            parameters, gradients, means, squares, [], self._steps_by_seed,
            lr=rate, beta1=0.9, beta2=settings.square_decay, weight_decay=settings.weight_decay, eps=1e-8,
            amsgrad=False, maximize=False,
        )  # fmt: skip

    def _rmsprop(self, rate: float) -> None:
        """As in Graves (2013). Unlike `torch.optim.RMSprop`, it has its epsilon inside the root."""
        gradient = self.gradient.clamp_(-self.settings.clip, self.settings.clip)
        mean, square, change = self.moments
        mean.lerp_(gradient, 0.05)
        square.mul_(0.95).addcmul_(gradient, gradient, value=0.05)
        scale = torch.addcmul(square, mean, mean, value=-1).add_(1e-4).rsqrt_()
        self.parameters += change.mul_(0.9).addcmul_(gradient, scale, value=-rate)
