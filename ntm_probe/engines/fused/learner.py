"""Gradients from the kernel."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ntm_probe.engines.fused.layout import Layout, aligned_zeros
from ntm_probe.engines.fused.passes import passes_for
from ntm_probe.engines.fused.runner import PackedEdits, unroll_logits
from ntm_probe.engines.fused.steps import Batch
from ntm_probe.engines.fused.weights import Weights
from ntm_probe.engines.fused.windows import narrowest, whole
from ntm_probe.engines.learner import Learner, named_views
from ntm_probe.models.edits import Edit
from ntm_probe.models.machine import Machine
from ntm_probe.models.rollout import removal_edits, roll_out
from ntm_probe.tasks import Episodes

RESIDENT_EPISODES = 4  # At most, at once, if they have resident state: more would push it out of the cache.


class FusedLearner(Learner):
    """Takes its seeds one after another."""

    def gradients(self, episodes: Sequence[Episodes], batch: int) -> Iterator[Tensor]:
        seeds = zip(self.models, self.parameters.numpy(), self.gradient.numpy(), episodes, strict=True)
        for costs in zip(*(learn(*seed, batch) for seed in seeds), strict=True):
            yield torch.tensor(costs)

    def logits(self, episodes: Episodes) -> np.ndarray:
        with torch.no_grad():
            runs = [roll_out(model, episodes, keep=["logits"], engine=unroll_logits) for model in self.models]
        return np.stack([run.traces["logits"] for run in runs])


def learn(
    model: Machine,
    parameters: np.ndarray,
    gradient: np.ndarray,
    episodes: Episodes,
    size: int,
    edits: Sequence[Edit] = (),
) -> Iterator[float]:
    """For each `size` episodes, fills `gradient` at the `parameters` of that moment, and yields the mean cost."""
    layout, valid = Layout(model), episodes.valid
    edits = [*removal_edits(model, torch.from_numpy(valid)), *edits]
    packed, lengths = PackedEdits(layout, edits, len(episodes), range(episodes.steps)), valid.sum(1)
    seen = model.encode(torch.from_numpy(episodes.input), torch.from_numpy(episodes.shown)).numpy()
    batch = Batch(seen, lengths, packed.spans, packed.sources)
    group = math.gcd(size, RESIDENT_EPISODES) if layout.kernel.FIELDS.resident else size
    orders = np.argsort(-lengths.reshape(-1, size), kind="stable") + np.arange(0, len(episodes), size)[:, None]
    orders = orders.reshape(len(orders), -1, group)

    tape = aligned_zeros(group + lengths[orders].sum(-1).max(), packed.frame_size)
    d_frames, scratch = aligned_zeros(group, packed.frame_size), aligned_zeros(group, layout.scratch_size)
    weights = Weights(model, layout)
    matrices, transposes, d_matrices = weights.over(parameters), weights.room_for_transposes(), weights.over(gradient)
    initial, values, d_values = model.initial_state(group), named_views(model, parameters), named_views(model, gradient)
    windows = whole(layout, episodes.steps)
    if not edits:
        windows, initial = narrowest(model, layout, episodes.steps, initial)
    for name, tensor in initial.items():
        layout.view(name, tape[:group])[...] = tensor.detach().numpy()
    keys = {name: "initial_memory" if name == "memory" else f"controller.initial.{name}" for name in initial}
    learned = [
        (layout.view(name, tape[:group]), values[key], layout.view(name, d_frames), d_values[key])
        for name, key in keys.items()
        if key in values
    ]

    for groups in orders:
        cost, gradient[:] = 0.0, 0
        weights.pack(parameters, matrices)
        for state, value, _, _ in learned:
            state[...] = value
        for order in groups:
            cost += passes_for(layout.kernel).learn(
                matrices, transposes, d_matrices, layout.instructions, batch, order, windows,
                tape, scratch, d_frames, episodes.target, episodes.scored, size,
            )  # fmt: skip
            for _, _, d_state, d_value in learned:
                d_value += d_state.sum(0)
        weights.unpack_gradient(d_matrices, gradient)
        yield cost
