"""Reading an NTM's trace: by which of the four stages of addressing a head came to be where it is."""

from collections.abc import Mapping

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from ntm_probe.analysis.memories.reader import MOST, Reader, Row, name_modes
from ntm_probe.models.memories.ntm import HEADS, WEIGHT_FLOOR, rotate

#: The paper's three ways to address (§3.3.2): by content alone; by content and then a shift; from the last weighting.
MODES = ("content", "content-shift", "location")
PARTS = ("gate", "shift", "content", "gated", "weights")  # What `content_sources` takes, in order.
ROUNDING = 1e-3


class NtmReader(Reader):
    needs = tuple(f"{kind}_{name}" for kind in HEADS for name in PARTS)
    added = "write_add"
    rows = {
        "key": Row("its key"),
        "content": Row("1 content", "strength", "β"),
        "gated": Row("2 gated", "gate", "g"),
        "shifted": Row("3 shifted", "shift", "s"),
        "weights": Row("4 sharpened", "sharpness", "γ"),
        "erase": Row("it erases"),
        "add": Row("it adds"),
    }
    lesson = (
        "A head's weighting is made in four stages. Locations lie on a circle, so the last is next to the first.",
        "1. Content. Favour the locations that resemble the key. A high strength β makes it choosy.",
        "2. Gated. Take that look-up (g = 1), or stay where the head was a step ago (g = 0), or mix the two.",
        "3. Shifted. Move along: s says how much goes to each offset. A divided s blurs the head.",
        "4. Sharpened. A γ above 1 lifts the peak and lowers the rest, which undoes the blur.",
    )

    def modes(self, trace: xr.Dataset, kind: str) -> dict[str, xr.DataArray]:
        """The gate alone would mislead: sharpening removes a flat content weighting, however wide the gate is open."""
        like = trace[f"{kind}_gate"]
        stages = [torch.tensor(trace[f"{kind}_{name}"].transpose(*like.dims, ...).to_numpy()) for name in PARTS]
        by_content, unshifted = (
            content_sources(*stages, unshifted_only=only).sum(-1).clamp(0, 1).numpy() for only in (False, True)
        )
        mode = np.select([by_content <= MOST, unshifted > by_content / 2], [2, 0], 1)
        return {"by_content": like.copy(data=by_content).drop_attrs(deep=False), "mode": name_modes(like, mode, MODES)}

    def origin(self, head: Mapping[str, np.ndarray], step: int, location: int) -> str:
        if not {*PARTS, "shifted"} <= head.keys():
            return ""
        gate, shift, content, gated, shifted = (head[name][step] for name in (*PARTS[:-1], "shifted"))
        offsets = np.arange(len(shift)) - len(shift) // 2
        sources = (location - offsets) % len(gated)
        by_content = gate * content[sources]
        by_place = (1 - gate) * head["weights"][step - 1, sources] if step else gated[sources] - by_content
        shares = shift * np.stack([by_content, by_place])
        if shifted[location] < shifted.max() * (1 - ROUNDING) or abs(shares.sum() - shifted[location]) > ROUNDING:
            return "Its own addressing did not put it there."
        if shares.max() <= MOST * shares.sum():
            return "That weight comes by several routes."
        route, offset = np.unravel_index(shares.argmax(), shares.shape)
        start = ("a match of its key", "its last weighting")[route]
        move = f"shifted by {offsets[offset]:+}".replace("-", "−") if offsets[offset] else "with no shift"
        sentence, source = f"Most of that comes from {start} at {sources[offset]}, {move}.", sources[offset]
        last = head["weights"][step - 1]
        if route and step and (peak := last.argmax()) != source:  # Or a head would seem both to stay and to shift.
            sentence += f" That weighting was split: {last[source]:.2f} at {source}, and {last[peak]:.2f} at {peak}."
        return sentence

    def story(self, head: Mapping[str, np.ndarray], step: int) -> str:
        is_faint = all(name in head and np.abs(head[name][step]).max() < 0.05 for name in ("erase", "add"))
        return super().story(head, step) + (" It writes almost nothing." if is_faint else "")


def content_sources(
    gate: Tensor, shift: Tensor, content: Tensor, gated: Tensor, weights: Tensor, *, unshifted_only: bool = False
) -> Tensor:
    """[..., location]: how much of the final weighting began as content weight on each location.

    Sharpening scales all that arrives at a location alike, so each source keeps its share of that location's weight.
    """
    gain = weights / (rotate(gated, shift) + WEIGHT_FLOOR)
    carried = gain * shift[..., shift.shape[-1] // 2, None] if unshifted_only else rotate(gain, shift.flip(-1))
    return gate[..., None] * content * carried
