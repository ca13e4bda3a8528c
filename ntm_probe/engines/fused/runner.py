"""Running a model in the kernel. Affine edits go in with it; any other cuts the run at the steps where it fires."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from ntm_probe.engines.denormals import flushing_denormals
from ntm_probe.engines.fused.layout import BASIS, RANK, Layout, aligned_zeros
from ntm_probe.engines.fused.passes import passes_for
from ntm_probe.engines.fused.steps import Batch
from ntm_probe.engines.fused.weights import Weights
from ntm_probe.engines.fused.windows import Windows, narrowest, whole
from ntm_probe.models.edits import TOLERANCE, Edit, apply_all
from ntm_probe.models.hooks import HookPoint
from ntm_probe.models.machine import Machine
from ntm_probe.models.rollout import Rollout, Stretch


class PackedEdits:
    """Affine edits in a frame's layout. It must outlive any pass that is given its `sources`."""

    def __init__(self, layout: Layout, edits: Sequence[Edit], episodes: int, steps: range) -> None:
        self.sources = np.zeros((episodes, len(steps), len(edits)), np.int64)
        self._arrays: list[np.ndarray] = []
        self.spans, self.frame_size = layout.room_for([edit.hook for edit in edits])
        for index, edit in enumerate(edits):
            assert edit.scale is not None and edit.offset is not None
            when = edit.when[:, steps.start : steps.stop].numpy()
            parts = [part.numpy(force=True) for part in (edit.scale, edit.offset)]
            by_episode, by_step = (max(part.shape[axis] for part in parts) > 1 for axis in (0, 1))
            # One row for each episode and step at which the edit fires, unless it is the same for all of them.
            needed = when.any(
                tuple(axis for axis, varies in enumerate([by_episode, by_step]) if not varies), keepdims=True
            )
            episode, step = np.nonzero(needed)
            packed = np.zeros((len(episode), 2, layout.span(edit.hook)[1]), np.float32)
            for row, part in enumerate(parts):
                chosen = part[episode * (part.shape[0] > 1), (step + steps.start) * (part.shape[1] > 1)]
                layout.unpack(edit.hook, packed[:, row])[...] = chosen
            addresses = packed.ctypes.data + (needed.cumsum().reshape(needed.shape) - 1) * packed.strides[0]
            self.sources[..., index] = np.where(when, addresses, 0)
            self._arrays.append(packed)
            if edit.basis is not None:
                basis = np.zeros((len(edit.basis), packed.shape[-1]), np.float32)
                layout.unpack(edit.hook, basis)[...] = edit.basis.numpy(force=True)
                self.spans[index, [BASIS, RANK]] = basis.ctypes.data, len(basis)
                self._arrays.append(basis)


def unroll(model: Machine, stretch: Stretch) -> Rollout:
    """The fused twin of `models.rollout.unroll`."""
    runner = _Runner(model, Layout(model), stretch)
    points = runner.layout.hooks
    cutting = [edit for edit in stretch.edits if not _is_safe_in_kernel(edit, points[edit.hook])]
    affine = [edit for edit in stretch.edits if all(edit is not other for other in cutting)]
    cuts: dict[int, set[str]] = {}
    for edit in cutting:
        for step in edit.when.any(0).nonzero()[:, 0].tolist():
            cuts.setdefault(step, set()).add(edit.hook)

    pieces, start = [], stretch.steps.start
    for step in sorted(cuts.keys() & set(stretch.steps)):
        pieces.append(runner.advance(range(start, step), affine, stretch.keep))
        # Run the step as far as each edited hook point, edit the value there, and hold it when the step runs again.
        edits = [edit for edit in affine if edit.hook not in cuts[step]]
        for hook in (name for name in points if name in cuts[step]):
            value = runner.advance(range(step, step + 1), edits, [hook], keep_state=False)[hook][:, 0]
            own = [edit for edit in stretch.edits if edit.hook == hook]
            edited = apply_all(own, points[hook], value, step)[:, None]
            edits.append(Edit(hook, torch.ones_like(own[0].when), torch.zeros_like(edited[:1]), edited))
        pieces.append(runner.advance(range(step, step + 1), edits, stretch.keep))
        start = step + 1
    pieces.append(runner.advance(range(start, stretch.steps.stop), affine, stretch.keep))

    traces = {name: torch.cat([piece[name] for piece in pieces], 1) for name in stretch.keep} if cuts else pieces[0]
    return Rollout(
        traces, {name: torch.from_numpy(runner.layout.view(name, runner.states[:, 0])) for name in stretch.state}
    )


def unroll_logits(model: Machine, stretch: Stretch) -> Rollout:
    """As `unroll`, for whole episodes of which only the logits are wanted. It leaves out rows that are alike.

    That changes the rounding, so experiments do not use it: an edit that changes nothing must change no bit.
    """
    if stretch.edits:
        return unroll(model, stretch)
    layout = Layout(model)
    windows, state = narrowest(model, layout, len(stretch.steps), stretch.state)
    runner = _Runner(model, layout, stretch._replace(state=state))
    return Rollout(runner.advance(stretch.steps, [], ["logits"], windows=windows), {})


def _is_safe_in_kernel(edit: Edit, point: HookPoint) -> bool:
    """The kernel checks nothing, so it gets only edits that keep every weighting in its range."""
    if edit.scale is None or edit.offset is None:
        return False
    if not point.is_normalised:
        return True
    if edit.basis is not None:
        return False
    scale, offset = edit.scale, edit.offset
    if offset.shape[-1] == 1 and offset.any():  # Its sum depends on the number of locations.
        return False
    uniform = (scale == scale[..., :1]).all(-1) & (scale[..., 0] >= 0)
    excess = scale[..., 0] + offset.sum(-1) - 1
    safe = uniform & (offset >= 0).all(-1) & ((excess.abs() if point.range == "distribution" else excess) <= TOLERANCE)
    return bool((safe.cpu().reshape(*safe.shape[:2], -1).all(-1) | ~edit.when).all())


def _group_size(weights: int, frame_size: int) -> int:
    """Episodes that run together. Few keep their frames in the cache; many share each read of large weights."""
    return int(np.clip(weights // (2 * frame_size) // 4 * 4, 8, 32))


class _Runner:
    """A model's weights and a batch's state, in the kernel's layout."""

    def __init__(self, model: Machine, layout: Layout, stretch: Stretch) -> None:
        self.stretch, self.layout = stretch, layout
        self.weights = Weights(model, self.layout).now()
        self.states = np.zeros((len(stretch.seen), 1, self.layout.state_size), np.float32)
        for name, value in stretch.state.items():
            self.layout.view(name, self.states[:, 0])[...] = value.detach().numpy()

    def advance(
        self,
        steps: range,
        edits: list[Edit],
        keep: Collection[str],
        keep_state: bool = True,
        windows: Windows | None = None,
    ) -> dict[str, Tensor]:
        """Runs some steps, and returns their traces."""
        part = slice(steps.start - self.stretch.steps.start, steps.stop - self.stretch.steps.start)
        seen, lengths = self.stretch.seen[:, part].contiguous().numpy(), self.stretch.valid[:, part].numpy().sum(1)
        layout = self.layout
        packed = PackedEdits(layout, edits, len(seen), steps)
        traces = {name: np.zeros((*seen.shape[:2], layout.span(name)[1]), np.float32) for name in keep}
        kept = np.array([(*layout.span(name), trace.ctypes.data) for name, trace in traces.items()], np.int64)
        group = min(_group_size(len(self.weights.buffer), packed.frame_size), len(seen))
        with flushing_denormals():
            passes_for(layout.kernel).run(
                self.weights,
                layout.instructions,
                Batch(seen, lengths, packed.spans, packed.sources),
                np.argsort(-lengths, kind="stable"),
                windows or whole(layout, len(steps)),
                aligned_zeros(2 * group, packed.frame_size),
                aligned_zeros(group, layout.scratch_size),
                self.states if keep_state else self.states.copy(),
                kept,
            )
        return {name: torch.from_numpy(layout.unpack(name, trace)) for name, trace in traces.items()}
