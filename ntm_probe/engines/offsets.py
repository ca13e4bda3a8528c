"""The gradient of the cost by an offset that is added to a hook point, for searches that need it many times over."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ntm_probe.engines.choice import choose_engine
from ntm_probe.models.edits import AtStart, Intervenes
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.models.rollout import cost_in_bits, roll_out
from ntm_probe.tasks import Episodes
lazy from ntm_probe.engines.fused.offsets import FusedOffsetGradient  # Numba is slow to import.


def offset_gradient(
    model: Machine, hook: str, episodes: Episodes, state: Values, offset: Tensor, others: Sequence[Intervenes] = ()
) -> Tensor:
    """[episode, *value]: the gradient of each episode's cost by its `offset`, which is added at step 0.

    The run starts from `state`, and its targets may be probabilities.
    """
    like = model.initial_memory
    offset, state = offset.detach().to(like).requires_grad_(), {name: value.to(like) for name, value in state.items()}
    with torch.enable_grad():
        logits = roll_out(model, episodes, [*others, AtStart(hook, 1.0, offset)], ["logits"], state=state)[0]["logits"]
        cost = cost_in_bits(episodes, logits).sum()
    if not cost.requires_grad:  # No smooth path leads from the hook point to the output.
        return torch.zeros_like(offset).cpu()
    return torch.autograd.grad(cost, offset, materialize_grads=True)[0].cpu()


def fastest_offset_gradient(model: Machine, hook: str, steps: int) -> Callable[[Episodes, Values, Tensor], Tensor]:
    """`offset_gradient` for episodes of up to so many steps, in the kernel if that can take the model."""
    if hook == "input" or model.initial_memory.is_cuda or choose_engine("auto", model, training=True) == "torch":
        return partial(offset_gradient, model, hook)
    return FusedOffsetGradient(model, hook, steps)
