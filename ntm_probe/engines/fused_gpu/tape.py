"""The loops over steps. They only launch kernels and never wait for one, so a CUDA graph can replay them."""

from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from ntm_probe.engines.fused_gpu import controller, dense, memory
from ntm_probe.engines.fused_gpu.layout import Layout, Matrix

#: For each product, the sides of a block: rows, inputs, outputs. These sizes are from a search on an H200.
BLOCKS = {"forward": (16, 32, 64), "backward": (16, 32, 32), "weight_gradient": (16, 64, 64)}
FLOATS_PER_WARP = 2048  # Of the memory and of a weighting at every offset, which are held in registers.
OPTIONS = {"enable_fp_fusion": True}  # Triton 3.9 warns that this will cease to be its default.


class Tape:
    """The frames [step, seed, episode, place] of one batch. The first holds the state before step 0.

    A seed takes no step past its entry in `lengths`, and its frames there hold nothing.
    """

    def __init__(self, layout: Layout, parameters: Tensor, seen: Tensor, lengths: Tensor) -> None:
        self.layout, self.parameters, self.lengths = layout, parameters, lengths
        self.seeds, self.batch, self.steps, _ = seen.shape
        self.frames = seen.new_empty(self.steps + 1, self.seeds, self.batch, layout.frame_size)
        self.by_step(self.frames, "seen").copy_(seen)

    def by_step(self, frames: Tensor, slot: str) -> Tensor:
        """One slot after the first frame, as [seed, episode, step, place]."""
        return frames[1:, ..., self.layout.slots[slot]].permute(1, 2, 0, 3)

    def forward(self) -> Tensor:
        """Fills the frames, and returns the logits."""
        layout, frames = self.layout, self.frames
        for step in range(self.steps):
            now, before = frames[step + 1], frames[step]
            for layer, matrix in enumerate(layout.layers):
                self._product("forward", matrix, frames, frames, self.parameters, step)
                self._units(controller.forward, layer, step, now, before)
            if layout.model.has_memory:
                self._product("forward", layout.heads, frames, frames, self.parameters, step)
                if len(layout.pinned_places):
                    now[..., layout.pinned_places] = layout.pinned_values
                self._memory(memory.forward, step, now, before)
                if "read_vector" in layout.removed:
                    now[..., layout.slots["read_vector"]].zero_()
        self._product("forward", layout.output, frames, frames, self.parameters)
        return self.by_step(frames, "output")

    def backward(self, d_logits: Tensor, gradient: Tensor) -> Tensor:
        """Fills the matrices' part of `gradient` [seed, parameter], and returns the gradient of the frames."""
        layout, frames, d_frames = self.layout, self.frames, torch.zeros_like(self.frames)
        self.by_step(d_frames, "output").copy_(d_logits)
        self._product("backward", layout.output, d_frames, d_frames, self.parameters)
        for step in reversed(range(self.steps)):
            d_now = d_frames[step + 1]
            around = frames[step + 1], frames[step], d_now, d_frames[step]
            if layout.model.has_memory:
                if "read_vector" in layout.removed:
                    d_now[..., layout.slots["read_vector"]].zero_()
                self._memory(memory.backward, step, *around)
                if len(layout.pinned_places):
                    d_now.index_fill_(-1, layout.pinned_places, 0)
                self._product("backward", layout.heads, d_frames, d_frames, self.parameters, step)
            for layer, matrix in reversed(list(enumerate(layout.layers))):
                self._units(controller.backward, layer, step, *around)
                self._product("backward", matrix, d_frames, d_frames, self.parameters, step)
        heads = [layout.heads] if layout.model.has_memory else []
        for matrix in [*layout.layers, layout.output, *heads]:
            self._product("weight_gradient", matrix, frames, d_frames, gradient)
        return d_frames

    def _product(
        self, kind: str, matrix: Matrix, inputs: Tensor, outputs: Tensor, weights: Tensor, step: int | None = None
    ) -> None:
        """At one step, or at all."""
        first, steps = (0, self.steps) if step is None else (step, 1)
        sizes = steps * self.batch, len(matrix.sources), matrix.target.stop - matrix.target.start
        covered = sizes[0], sizes[1] + (kind == "weight_gradient"), sizes[2]
        rows, ins, outs = map(cdiv, covered, BLOCKS[kind], strict=True)
        grid = {"forward": (rows, outs), "backward": (rows, ins), "weight_gradient": (ins, outs)}[kind]
        getattr(dense, kind)[*grid, self.seeds](
            inputs[first + 1], outputs[first + 1, ..., matrix.target], weights[:, matrix.start :], weights.stride(0),
            matrix.sources, self.lengths, first, steps, self.batch, self.layout.frame_size, inputs.stride(0),
            *sizes[1:], *BLOCKS[kind], num_warps=4, num_stages=3, **OPTIONS,
        )  # fmt: skip

    def _units(self, kernel: Any, layer: int, step: int, *frames: Tensor) -> None:
        layout, units = self.layout, self.layout.network.settings.units
        slots = "controller", "controller_cell", layout.carried.get("controller_cell", "controller_cell")
        kernel[cdiv(self.batch * units, controller.BLOCK.value), self.seeds](
            *frames, self.lengths, step, self.batch, units, layout.frame_size, layout.layers[layer].target.start,
            *(layout.slots[slot].start + layer * units for slot in slots), layout.network.recurrent, **OPTIONS,
        )  # fmt: skip

    def _memory(self, kernel: Any, step: int, *frames: Tensor) -> None:
        at = self.layout.memory
        assert at is not None
        warps = next_power_of_2(max(at.location_block * (at.column_block + at.offset_block) // FLOATS_PER_WARP, 1))
        kernel[self.batch, self.seeds](*frames, self.lengths, step, at, num_warps=warps, num_stages=1, **OPTIONS)
