"""One model's sweep of patches. Each patched run starts at its own step, from the state of the run that it patches."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ntm_probe.analysis.patch_pairs import Pairs
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.arithmetic import normalised
from ntm_probe.models.edits import Edit
from ntm_probe.models.hooks import HookPoint, Values
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes

BATCH_NUMBERS = 2**22  # About how many numbers the states, patches and episodes of one batch hold.


class Sweep:
    """The rows of every tensor are those of `pairs.episodes`. A row's donor is its twin in the other half."""

    def __init__(self, model: Machine, pairs: Pairs) -> None:
        self.model, self.pairs, self.steps = model, pairs, range(pairs.episodes.steps)
        self.logits = self._run(["logits"], self.steps)[0]["logits"]
        output = self.logits.sigmoid() * torch.from_numpy(pairs.episodes.scored)[..., None]
        #: [row, step, output_channel]: the donor's answer less the row's own. It weighs the logits.
        self.contrast = self._twins(output) - output
        #: The logit difference that a perfect patch recovers, summed over episodes. It is the same in both directions.
        self.difference = float((self.contrast * (self._twins(self.logits) - self.logits)).double().sum() / 2)
        #: [row, step]: how far the row's own answer is from its donor's.
        self.gap = answer_gap(self.logits.numpy(), self._twins(self.logits).numpy()) * pairs.episodes.scored

    def recovered(
        self, hooks: Sequence[str], steps: Collection[int], by: str | None = None, from_step: int | None = None
    ) -> dict[str, np.ndarray]:
        """For each hook point, what is recovered, summed over episodes.

        Its axes are [step, part, (into clean, into corrupted), (patch, sham), (answer gap, logit difference)].
        """
        fixed = None
        if from_step is not None:
            state = self._run([], range(from_step))[1] if from_step else None
            fixed = self._run(hooks, range(from_step, from_step + 1), state)[0]

        found: dict[str, list[np.ndarray]] = {hook: [] for hook in hooks}
        state, reached = self.model.initial_state(len(self.logits)), 0
        for step in sorted(steps):  # One step at a time, so that no trace of the memory is ever held.
            if reached < step:
                state = self._run([], range(reached, step), state)[1]
            values, after = self._run(hooks, range(step, step + 1), state)
            for hook in hooks:
                donor = self._twins((fixed or values)[hook][:, 0])
                found[hook].append(
                    self._cells(hook, step, state, values[hook][:, 0], donor, split_axis(self.model.hooks[hook], by))
                )
            state, reached = after, step + 1
        return {hook: np.array(cells) for hook, cells in found.items()}

    def _cells(self, hook: str, step: int, state: Values, own: Tensor, donor: Tensor, axis: int | None) -> np.ndarray:
        """Runs all parts, directions and shams of a hook point and step together, but not those that change nothing."""
        count, parts = len(self.pairs), 1 if axis is None else own.shape[axis]
        point = self.model.hooks[hook]
        recovered = np.zeros((parts, 2, 2, 2))
        if np.array_equal(own.numpy(), donor.numpy()):
            return recovered
        valid = torch.from_numpy(self.pairs.episodes.valid[:, step])
        # NumPy keeps the engine's own order of axes in storage, which saves transposing every memory twice.
        unpatched, patches = own.numpy(), np.stack([donor.numpy(), sham(point, own, donor, valid).numpy()])
        differs = (patches != unpatched).any(tuple(other + 1 for other in range(1, own.ndim) if other != axis))
        cells = np.argwhere(differs.reshape(2, len(own), parts) & valid.numpy()[:, None])

        episodes = self.pairs.episodes
        numbers = sum(value[0].numel() for value in [own, *state.values()])
        size = max(BATCH_NUMBERS // (numbers + episodes.input[0].size + 3 * episodes.target[0].size), 1)
        for start in range(0, len(cells), size):
            kind, rows, part = cells[start : start + size].T
            if axis is None:
                value = torch.from_numpy(patches[kind, rows])
            else:
                value = torch.from_numpy(unpatched[rows])
                patched_part = np.moveaxis(patches, axis + 1, 2)[kind, rows, part]
                np.moveaxis(value.numpy(), axis, 1)[np.arange(len(rows)), part] = patched_part
                value = normalised(value, point) if point.is_normalised else value
            np.add.at(recovered, (part, rows // count, kind), self._gains(_Overwrite(hook, step, value), rows, state))
        return recovered

    def _gains(self, patch: "_Overwrite", rows: np.ndarray, state: Values) -> np.ndarray:
        """[row, 2]: how far the patch moves each of these rows towards its donor, in answers and in logits."""
        rest, cells = self.steps[patch.step :], np.s_[rows, patch.step :]
        logits = (
            run_tensors(
                self.model,
                self.pairs.episodes[rows],
                [*self.pairs.displacements(rest, rows), patch],
                ["logits"],
                steps=rest,
                state={name: torch.from_numpy(value.numpy(force=True)[rows]) for name, value in state.items()},
            )
            .traces["logits"]
            .numpy()
        )
        in_logits = ((logits - self.logits.numpy()[cells]) * self.contrast.numpy()[cells]).sum((1, 2))

        scored, donors = self.pairs.episodes.scored[cells], (rows + len(self.pairs)) % len(self.logits)
        gap = np.zeros(scored.shape)
        gap[scored] = answer_gap(logits[scored], self.logits.numpy()[donors, patch.step :][scored])
        # An episode that the patch only harms recovers nothing, however many of its answers are spoilt.
        in_answers = (self.gap[cells] - gap).sum(1).clip(min=0)
        return np.stack([in_answers, in_logits], axis=1)

    def _run(self, keep: Sequence[str], steps: range, state: Values | None = None) -> tuple[Values, Values]:
        pairs = self.pairs
        return run_tensors(self.model, pairs.episodes, pairs.displacements(steps), keep, steps=steps, state=state)

    def _twins(self, value: Tensor) -> Tensor:
        return torch.from_numpy(np.roll(value.numpy(), len(self.pairs), 0))


def answer_gap(logits: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How far apart two outputs [..., bit] are as whole vectors: 1 less their squared Bhattacharyya coefficient.

    If `other` is sure, that is the chance of not giving its vector. So a guess is almost as far off as the opposite
    answer, where by logits it would be half way.

    >>> sure = np.full(8, 30.0)
    >>> answer_gap(np.array([sure, 0 * sure, -sure]), sure).round(3).tolist()
    [0.0, 0.996, 1.0]
    """
    p, q = expit(logits, dtype=np.float64), expit(other, dtype=np.float64)
    return (1 - (np.sqrt(p * q) + np.sqrt((1 - p) * (1 - q))).prod(-1) ** 2).clip(min=0)


def sham(point: HookPoint, own: Tensor, donor: Tensor, valid: Tensor) -> Tensor:
    """A patch like the real one that knows nothing of the row's twin. What it recovers comes of mere disturbance.

    It adds the change that the next pair gets, with alternate signs. That would take a weighting or a gate out of its
    range, so those move towards the next episode's in the same run, by no more than the real patch moves them.
    """
    row, count = torch.arange(len(own)), len(own) // 2
    other = row - row % count + (row + 1) % count
    other = torch.where(valid[other], other, row)
    change = donor - own
    if point.range == "any":
        return own.addcmul(change[other], (1 - 2 * (row % count % 2)).view(-1, *[1] * (own.ndim - 1)))
    towards = own[other] - own
    share = (change.norm(dim=-1, keepdim=True) / towards.norm(dim=-1, keepdim=True)).nan_to_num(0).clamp(max=1)
    return own.lerp(own[other], share)


def split_axis(point: HookPoint, by: str | None) -> int | None:
    """The axis of a value [episode, ...] that `by` names, if the hook point has it."""
    return next((axis for axis, dim in enumerate(point.dims, 1) if dim.rpartition("_")[2] == by), None)


@dataclass(frozen=True, eq=False)
class _Overwrite:
    """`Set(hook, value, step=step)`, without the checks and copies that a user's value needs."""

    hook: str
    step: int
    value: Tensor

    def edits(self, model: Machine, episodes: Episodes, intact: Callable[[str], Tensor]) -> list[Edit]:
        when = torch.from_numpy(episodes.valid & (np.arange(episodes.steps) == self.step))
        return [Edit(self.hook, when, self.value.new_zeros([1] * (self.value.ndim + 1)), self.value[:, None])]
