"""The Differentiable Neural Computer's memory (Graves et al. 2016): its equations, hook points and mechanisms.

It matches content, reads and writes as the NTM does. In place of the shift, it tracks which rows are in use, and the
order in which they were written. Shapes: usage, allocation and precedence [..., location]; links [..., location,
source]; weightings [..., head, location]; gates [..., head]. There is one write head.
"""

from collections.abc import Mapping

from pydantic import Field
lazy from torch import Tensor

from ntm_probe.models.hooks import Axes, Hook, HookPoint, Values, oneplus, sigmoid, softmax, tanh
from ntm_probe.models.memories.ntm import for_each_head, interpolate, match_content, read, write
from ntm_probe.models.memory import Memory, Numbers
from ntm_probe.registry import register

MODES = ("backward", "content", "forward")


def rest_of(share: Tensor) -> Tensor:
    """1 − share. Rounding can take a sum of weights just past 1, and no weight may become negative."""
    return (1 - share).clamp(min=0)


def update_usage(usage: Tensor, written: Tensor, was_read: Tensor, free_gate: Tensor) -> Tensor:
    """The last step's write uses rows up. Each read head then frees the row that it last read, if its gate is open."""
    usage = usage + written * (1 - usage)
    for weights, gate in zip(was_read.unbind(-2), free_gate.unbind(-1), strict=True):
        usage = usage * rest_of(gate[..., None] * weights)
    return usage


def allocate(usage: Tensor) -> Tensor:
    """From the least used row up, each takes its free share of the weight that is left. In a tie, the lower is first.

    >>> import torch
    >>> allocate(torch.tensor([1.0, 0.5, 0.75, 0.5]))
    tensor([0.0000, 0.5000, 0.0625, 0.2500])
    """
    rising, order = usage.sort(dim=-1, stable=True)
    return usage.scatter(-1, order, (1 - rising) * products_before(rising))


def products_before(factors: Tensor) -> Tensor:
    """At each place, the product of all earlier factors. Unlike `cumprod`'s, its gradient divides by none of them."""
    place = _places(factors)
    products = factors.roll(1, -1).masked_fill(place < 1, 1)
    for doubling in range((len(place) - 1).bit_length()):
        products = products * products.roll(2**doubling, -1).masked_fill(place < 2**doubling, 1)
    return products


def place_write(allocation: Tensor, content: Tensor, allocation_gate: Tensor, amount: Tensor) -> Tensor:
    """A gate of 1 writes to a fresh row, and a gate of 0 to one that is found by content."""
    return amount[..., None] * interpolate(allocation[..., None, :], content, allocation_gate)


def update_links(link: Tensor, written: Tensor, precedence: Tensor) -> Tensor:
    """`link[i, j]` is how far row i was written just after row j. A write to a row cuts its old links, both ways."""
    kept, place = rest_of(written[..., :, None] + written[..., None, :]), _places(written)
    link = kept * link + written[..., :, None] * precedence[..., None, :]
    return link.masked_fill(place[:, None] == place, 0)


def update_precedence(precedence: Tensor, written: Tensor) -> Tensor:
    """How far each row was the last to be written. A step that writes nothing leaves it as it was."""
    return rest_of(written.sum(-1, keepdim=True)) * precedence + written


def place_read(backward: Tensor, content: Tensor, forward: Tensor, mix: Tensor) -> Tensor:
    """Each read head's weighted mean of its three modes."""
    backward_share, content_share, forward_share = mix[..., None].unbind(-2)
    return backward_share * backward + content_share * content + forward_share * forward


def links_alone(mix: Tensor) -> Tensor:
    """The mix with its share for content handed to the link modes, in proportion. If both have none, they halve it.

    >>> import torch
    >>> links_alone(torch.tensor([[0.125, 0.5, 0.375], [0.0, 1.0, 0.0]]))
    tensor([[0.2500, 0.0000, 0.7500],
            [0.5000, 0.0000, 0.5000]])
    """
    shares = (mix + 1e-30) * mix.new_tensor([mode != "content" for mode in MODES])
    return shares / shares.sum(-1, keepdim=True)


def _places(values: Tensor) -> Tensor:
    return values.new_ones(values.shape[-1]).cumsum(0) - 1


def _gate(head: str, meaning: str) -> HookPoint:
    return HookPoint((f"{head}_head",), meaning, range="share", activation=sigmoid)


def _weighting(head: str, meaning: str, carries: bool = False) -> HookPoint:
    return HookPoint((f"{head}_head", "location"), meaning, range="subdistribution", carries=carries)


@register
class DncMemory(Memory):
    """It writes to a free row or by content. It then reads by content, or along the order of its writes."""

    name = "dnc"
    hooks = {
        **for_each_head(
            key=HookPoint(("column",), "the key k", activation=tanh),
            strength=HookPoint((), "the key strength β", activation=oneplus),
        ),
        "write_erase": HookPoint(("write_head", "column"), "the erase vector e", activation=sigmoid),
        "write_add": HookPoint(("write_head", "column"), "the add vector", activation=tanh),
        "free_gate": _gate("read", "the free gate f: 1 frees the row that was last read"),
        "allocation_gate": _gate("write", "the allocation gate: 1 writes to a fresh row, and 0 by content"),
        "write_amount": _gate("write", "how much is written: the paper's write gate"),
        "read_mix": HookPoint(
            ("read_head", "mode"), "the shares π of the read modes", range="distribution", activation=softmax
        ),
        "usage": HookPoint(("location",), "how far each row is in use", range="share", carries=True),
        "allocation": HookPoint(("location",), "the weighting of the free rows", range="subdistribution"),
        "write_content": HookPoint(("write_head", "location"), "the weighting by content", range="distribution"),
        "write_weights": _weighting("write", "the weighting that is used", carries=True),
        "memory": Memory.hooks["memory"],
        "link": HookPoint(
            ("location", "source"),
            "how far each row was written just after each source",
            range="subdistribution",
            carries=True,
            on_request=True,
        ),
        "precedence": HookPoint(("location",), "the row that was written last", range="subdistribution", carries=True),
        "read_forward": _weighting("read", "the rows written just after those last read"),
        "read_backward": _weighting("read", "the rows written just before those last read"),
        "read_content": HookPoint(("read_head", "location"), "the weighting by content", range="distribution"),
        "read_weights": _weighting("read", "the weighting that is used", carries=True),
        "read_vector": Memory.hooks["read_vector"],
    }
    mechanisms = {
        "allocation": {"allocation_gate": 0.0},
        "freeing": {"free_gate": 0.0},
        "links": {"read_mix": (0.0, 1.0, 0.0)},
        "content": {"allocation_gate": 1.0, "read_mix": links_alone},
        "erase": {"write_erase": 0.0},
        "write-content": {"allocation_gate": 1.0},
    }
    mechanism_words = {"links": "the links", "content": "content look-up", "erase": "erasing"}
    late_mechanisms = ("content",)  # Reads start at 0, and by links alone they would stay there.
    general_recipe = {
        "allocation_gate_bias": 4,  # Writes start on fresh rows, so the links are sharp enough to get a gradient.
        "free_gate_bias": -4,  # Nothing is lost until freeing pays.
        "read_strength_bias": 4,  # A read that goes by content is sharp.
    }

    read_heads: int = Field(default=1, ge=1, le=64)
    """Read heads. There is always one write head."""
    allocation_gate_bias: float = 0.0
    """The initial bias of the allocation gate. Above 0, writes start on fresh rows; below, by content."""
    free_gate_bias: float = 0.0
    """The initial bias of the free gates."""
    write_amount_bias: float = 0.0
    """The initial bias of the amount that is written."""
    read_content_bias: float = 0.0
    """The initial bias of the content mode. Above 0, reads start by content; below, by the links, both ways alike."""
    read_strength_bias: float = 0.0
    """The initial bias of the read heads' key strength."""
    write_strength_bias: float = 0.0
    """The initial bias of the write head's key strength."""
    erase_bias: float = 0.0
    """The initial bias of the erase vector."""

    def step(self, controls: Values, state: Values, hook: Hook) -> Tensor:
        was_read, memory = state["read_weights"], state["memory"]

        usage = update_usage(state["usage"], state["write_weights"][:, 0], was_read, controls["free_gate"])
        allocation = hook("allocation", allocate(hook("usage", usage)))
        content = hook("write_content", match_content(memory, controls["write_key"], controls["write_strength"]))
        weights = place_write(allocation, content, controls["allocation_gate"], controls["write_amount"])
        weights = hook("write_weights", weights)
        memory = hook("memory", write(memory, weights, controls["write_erase"], controls["write_add"]))

        link = hook("link", update_links(state["link"], weights[:, 0], state["precedence"]))
        hook("precedence", update_precedence(state["precedence"], weights[:, 0]))

        forward, backward = hook("read_forward", was_read @ link.mT), hook("read_backward", was_read @ link)
        content = hook("read_content", match_content(memory, controls["read_key"], controls["read_strength"]))
        weights = hook("read_weights", place_read(backward, content, forward, controls["read_mix"]))
        return hook("read_vector", read(memory, weights))

    def axes(self) -> Axes:
        axes = {**super().axes(), "read_head": range(self.read_heads), "write_head": range(1), "mode": MODES}
        return axes | {"source": axes["location"]}

    def biases(self) -> Mapping[str, Numbers]:
        return {
            "allocation_gate": self.allocation_gate_bias,
            "free_gate": self.free_gate_bias,
            "write_amount": self.write_amount_bias,
            "read_mix": (0.0, self.read_content_bias, 0.0),
            "read_strength": self.read_strength_bias,
            "write_strength": self.write_strength_bias,
            "write_erase": self.erase_bias,
        }
