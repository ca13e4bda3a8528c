"""Gradients from the Triton kernels."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ntm_probe.engines.cuda_graphs import Graphs
from ntm_probe.engines.fused_gpu.layout import Layout
from ntm_probe.engines.fused_gpu.tape import Tape
from ntm_probe.engines.learner import named_views
from ntm_probe.engines.staging import StagedLearner, mean_bits
from ntm_probe.models.machine import Machine

VALIDATION_SHARE = 0.05  # Episodes are validated in parts, whose frames take this share of the card's memory.


class FusedGpuLearner(StagedLearner):
    """Takes all its seeds in one pass, which a CUDA graph replays."""

    def __init__(self, models: Sequence[Machine]) -> None:
        super().__init__(models)
        self.layout, model = Layout(models[0]), models[0]
        values, d_values = named_views(model, self.parameters), named_views(model, self.gradient)

        #: Each slot of the first frame that is trained, as views [seed, ...] of its parameter and its gradient.
        self.learned: dict[str, tuple[Tensor, Tensor]] = {}
        for name, slot in (self.layout.carried | {"read_vector": "read_vector"}).items():
            self.learned[slot] = values[key := f"controller.initial.{name}"], d_values[key]
        self.fixed: dict[str, Tensor] = {}
        if model.has_memory:
            state = model.initial_state(1)
            self.fixed["weights"] = torch.cat([state["read_weights"], state["write_weights"]], 1)
            if "initial_memory" in values:
                self.learned["memory"] = values["initial_memory"].mT, d_values["initial_memory"].mT
            else:
                self.fixed["memory"] = torch.stack([model.initial_memory.T for model in models])
        self.graphs = Graphs(warm_ups=1) if self.parameters.is_cuda else None

    def forward(self, seen: Tensor) -> Tensor:
        seeds, _, steps, _ = seen.shape
        lengths = seen.new_full((seeds,), steps, dtype=torch.int32)
        room = VALIDATION_SHARE * torch.cuda.get_device_properties(seen.device).total_memory if seen.is_cuda else 0
        at_once = max(int(room) // (seeds * (steps + 1) * self.layout.frame_size * seen.element_size()), 1)
        return torch.cat([self._tape(part, lengths).forward().contiguous() for part in seen.split(at_once, 1)], 1)

    def backward(self, seen: Tensor, target: Tensor, scored: Tensor) -> Tensor:
        counting = torch.arange(1, seen.shape[2] + 1, device=seen.device)
        tape = self._tape(seen, (scored * counting).amax((1, 2)).int())
        logits = torch.where(scored[..., None] > 0, tape.forward(), 0)
        d_logits = (logits.sigmoid() - target) * scored[..., None] / (tape.batch * math.log(2))
        d_frames = tape.backward(d_logits, self.gradient)
        for slot, (_, d_value) in self.learned.items():
            d_value.copy_(self._holding(d_frames, slot).sum((0, 2)).view(d_value.shape))
        return mean_bits(logits, target, scored)

    def _tape(self, seen: Tensor, lengths: Tensor) -> Tape:
        """A tape with the initial state in place."""
        tape = Tape(self.layout, self.parameters, seen, lengths)
        for slot, value in (self.fixed | {slot: pair[0] for slot, pair in self.learned.items()}).items():
            self._holding(tape.frames, slot).copy_(value.flatten(1)[:, None])
        return tape

    def _holding(self, frames: Tensor, slot: str) -> Tensor:
        """Where a part of the initial state lies: in the first frame or, if the model has no recurrence, in all."""
        return frames[: None if slot.startswith("initial") else 1, ..., self.layout.slots[slot]]
