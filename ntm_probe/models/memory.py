"""The paper's equations for addressing, reading and writing.

Shapes: memory [..., location, column]; weightings [..., head, location]; keys, erases and adds [..., head, column];
shifts [..., head, offset]; strengths, gates and sharpnesses [..., head].
"""

from collections.abc import Callable

import torch
from torch import Tensor

NORM_FLOOR = 1e-8  # Keeps the cosine of a zero row or key at 0.
WEIGHT_FLOOR = 1e-12  # Keeps the logarithm of a zero weight finite.

Hook = Callable[[str, Tensor], Tensor]  # Is shown a named value, and returns the value to go on with.


def no_hook(name: str, value: Tensor) -> Tensor:
    return value


def match_content(memory: Tensor, key: Tensor, strength: Tensor) -> Tensor:
    """Eq. 5 and 6: weight each location by how closely its row points along the key."""
    key_norm = (key.square().sum(-1) + NORM_FLOOR).sqrt()
    row_norm = (memory.square().sum(-1) + NORM_FLOOR).sqrt()
    cosine = key @ memory.mT / (key_norm[..., None] * row_norm[..., None, :])
    return (strength[..., None] * cosine).softmax(-1)


def interpolate(content: Tensor, previous: Tensor, gate: Tensor) -> Tensor:
    """Eq. 7: a gate of 1 takes the content weighting, and a gate of 0 keeps the last step's."""
    return gate[..., None] * content + (1 - gate[..., None]) * previous


def rotate(gated: Tensor, shift: Tensor) -> Tensor:
    """Eq. 8: offsets run from −max_shift to max_shift, and +1 moves the head to the next higher location.

    >>> rotate(torch.tensor([0.0, 0.0, 0.0, 1.0]), shift=torch.tensor([0.0, 0.25, 0.75]))
    tensor([0.7500, 0.0000, 0.0000, 0.2500])
    """
    max_shift = shift.shape[-1] // 2
    moved = [share[..., None] * gated.roll(index - max_shift, -1) for index, share in enumerate(shift.unbind(-1))]
    return sum(moved[1:], start=moved[0])


def sharpen(shifted: Tensor, sharpness: Tensor) -> Tensor:
    """Eq. 9: raise to a power and normalise, written as a softmax, which cannot give NaN."""
    return (sharpness[..., None] * (shifted + WEIGHT_FLOOR).log()).softmax(-1)


def address(
    memory: Tensor,
    previous: Tensor,
    key: Tensor,
    strength: Tensor,
    gate: Tensor,
    shift: Tensor,
    sharpness: Tensor,
    hook: Hook = no_hook,
) -> Tensor:
    """The paper's Figure 2: from the last weighting to the new one, showing `hook` each of the four stages."""
    content = hook("content", match_content(memory, key, strength))
    gated = hook("gated", interpolate(content, previous, gate))
    shifted = hook("shifted", rotate(gated, shift))
    return hook("weights", sharpen(shifted, sharpness))


def read(memory: Tensor, weights: Tensor) -> Tensor:
    """Eq. 2: each head's weighted mean of the rows."""
    return weights @ memory


def write(memory: Tensor, weights: Tensor, erase: Tensor, add: Tensor) -> Tensor:
    """Eq. 3 and 4: all heads erase, then all heads add, so their order does not matter."""
    for head_weights, head_erase in zip(weights.unbind(-2), erase.unbind(-2), strict=True):
        memory = memory * (1 - head_weights[..., None] * head_erase[..., None, :])
    return memory + weights.mT @ add


def spread_shift(amount: Tensor, max_shift: int) -> Tensor:
    """The paper's scalar shift, shared between the two nearest offsets.

    >>> spread_shift(torch.tensor(0.75), max_shift=1)
    tensor([0.0000, 0.2500, 0.7500])
    """
    offsets = torch.arange(-max_shift, max_shift + 1, dtype=amount.dtype, device=amount.device)
    return (1 - (amount[..., None] - offsets).abs()).relu()
