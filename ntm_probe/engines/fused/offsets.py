"""The gradient of the cost by an offset that is added to a hook point, from the kernel's backward pass."""

import numpy as np
import torch
from torch import Tensor

from ntm_probe.engines.denormals import flushing_denormals
from ntm_probe.engines.fused.layout import OUTPUT, SAVED, Layout, aligned_zeros
from ntm_probe.engines.fused.passes import passes_for
from ntm_probe.engines.fused.runner import PackedEdits
from ntm_probe.engines.fused.steps import Batch, Matrices
from ntm_probe.engines.fused.weights import Weights
from ntm_probe.engines.fused.windows import whole
from ntm_probe.models.edits import AtStart
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.models.rollout import removal_edits
from ntm_probe.tasks import Episodes

GROUP = 8  # Episodes on the tape at once.


class FusedOffsetGradient:
    """The fused twin of `engines.offsets.offset_gradient`. It keeps its tape from one call to the next."""

    def __init__(self, model: Machine, hook: str, steps: int) -> None:
        self.model, self.hook, self.layout = model, hook, Layout(model)
        weights = Weights(model, self.layout)
        no_weights = weights.table[:OUTPUT]  # So they get no gradient.
        gradient = Matrices(aligned_zeros(int(no_weights[:, [0, 2]].sum())), no_weights)
        self.matrices = weights.now(), weights.room_for_transposes(), gradient
        _, frame_size = self.layout.room_for([*model.held(model.without), hook])
        self.tape, self.d_frames = aligned_zeros(GROUP * (steps + 1), frame_size), aligned_zeros(GROUP, frame_size)
        self.scratch = aligned_zeros(GROUP, self.layout.scratch_size)

    def __call__(self, episodes: Episodes, state: Values, offset: Tensor) -> Tensor:
        layout, lengths = self.layout, episodes.valid.sum(1)
        edits = removal_edits(self.model, torch.from_numpy(episodes.valid))
        edits += AtStart(self.hook, 1.0, offset).edits(self.model, episodes)
        packed = PackedEdits(layout, edits, len(episodes), range(episodes.steps))
        seen = self.model.encode(torch.from_numpy(episodes.input), torch.from_numpy(episodes.shown)).numpy()
        batch = Batch(seen, lengths, packed.spans, packed.sources)
        saved = slice(packed.spans[-1, SAVED], packed.spans[-1, SAVED] + layout.span(self.hook)[1])

        gradient, longest_first = np.zeros(offset.shape, np.float32), np.argsort(-lengths, kind="stable")
        for order in np.split(longest_first, range(GROUP, len(episodes), GROUP)):
            initial, first_step = self.tape[: len(order)], self.tape[len(order) : 2 * len(order)]
            for name, value in state.items():
                layout.view(name, initial)[...] = value.numpy()[order]
            with flushing_denormals():
                passes_for(layout.kernel).learn(
                    *self.matrices, layout.instructions, batch, order, whole(layout, episodes.steps),
                    self.tape, self.scratch, self.d_frames, episodes.target, episodes.scored, 1,
                )  # fmt: skip
            gradient[order] = layout.unpack(self.hook, first_step[:, saved])
        return torch.from_numpy(gradient)
