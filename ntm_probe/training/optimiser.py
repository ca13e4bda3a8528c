"""The optimisers, over buffers [seed, parameter]. Nothing here mixes one seed's numbers with another's."""

import torch
from torch import Tensor

from ntm_probe.training.eigenbases import Eigenbases
from ntm_probe.training.schedule import TrainingSettings

MOMENTS = {"adam": 2, "soap": 2, "rmsprop": 3}  # The running averages that each keeps for a parameter.
OBSERVED_EVERY = 4  # SOAP finds its axes from one gradient in this many.


class Optimiser:
    """Updates `parameters` in place, for one round.

    Its state is `moments` [moment, seed, parameter], `steps` [seed] and, for SOAP, `bases`.
    """

    def __init__(
        self, settings: TrainingSettings, parameters: Tensor, gradient: Tensor, moments: Tensor, steps: Tensor,
        bases: Eigenbases | None = None,
    ) -> None:  # fmt: skip
        self.settings, self.parameters, self.gradient = settings, parameters, gradient
        self.moments, self.steps, self.bases, self._updates = moments, steps, bases, 0
        self._moved = parameters if bases is None else torch.zeros_like(parameters)  # What Adam's step is added to.
        self._by_seed = [list(buffer) for buffer in (self._moved, gradient, *moments)]
        self._steps_by_seed = list(steps)

    def update(self, rate: float) -> None:
        self.steps += 1
        if self.settings.optimiser == "rmsprop":
            self._rmsprop(rate)
        elif self.bases is None:
            self._clip_norm()
            self._adam(rate)
        else:
            self._clip_norm()
            self._soap(rate, self.bases)
        self._updates += 1

    def end_round(self) -> None:
        if self.bases is not None:
            self.bases.renew(self.steps * self.settings.batch >= self.settings.soap_after, *self.moments)

    def _clip_norm(self) -> None:
        clip, norm = self.settings.clip, torch.linalg.vector_norm(self.gradient, dim=1, keepdim=True)
        self.gradient *= norm.clamp_(min=clip).reciprocal_().mul_(clip)
        self.gradient.nan_to_num_(0)  # A gradient that overflowed has no direction, so its batch is passed over.

    def _adam(self, rate: float) -> None:
        """The operation behind `torch.optim.AdamW(fused=True)`, whose Python wrapper would cost as much as a step."""
        settings, (moved, gradients, means, squares) = self.settings, self._by_seed
        torch._fused_adamw_(
            moved, gradients, means, squares, [], self._steps_by_seed,
            lr=rate, beta1=0.9, beta2=settings.square_decay, weight_decay=settings.weight_decay, eps=1e-8,
            amsgrad=False, maximize=False,
        )  # fmt: skip

    def _soap(self, rate: float, bases: Eigenbases) -> None:
        if self._updates % OBSERVED_EVERY == 0:
            bases.observe(self.gradient)
        bases.turn(self.gradient)
        self._moved.zero_()
        self._adam(rate)
        bases.turn_back(self._moved)
        self.parameters.mul_(1 - rate * self.settings.weight_decay).add_(self._moved)

    def _rmsprop(self, rate: float) -> None:
        """As in Graves (2013). Unlike `torch.optim.RMSprop`, it has its epsilon inside the root."""
        gradient = self.gradient.clamp_(-self.settings.clip, self.settings.clip)
        mean, square, change = self.moments
        mean.lerp_(gradient, 0.05)
        square.mul_(0.95).addcmul_(gradient, gradient, value=0.05)
        scale = torch.addcmul(square, mean, mean, value=-1).add_(1e-4).rsqrt_()
        self.parameters += change.mul_(0.9).addcmul_(gradient, scale, value=-rate)
