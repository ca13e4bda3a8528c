"""One model's sweep of patches. Each patched run starts at its own step, from the state of the run that it patches."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ntm_probe.analysis.patch_runs import PairRuns, Window
from ntm_probe.interventions.arithmetic import normalised
from ntm_probe.models.edits import AtStart
from ntm_probe.models.hooks import HookPoint, Values
from ntm_probe.tasks.phases import NO_MATCH

BATCH_NUMBERS = 2**22  # About how many numbers the states, patches and episodes of one batch hold.
LEAST_DIFFERENCE = 1e-6  # For each episode. A share of less would be a share of rounding error.


class Moment(NamedTuple):
    """Every row at one step of the clean run."""

    step: np.ndarray  # [row]: its own step, or NO_MATCH
    state: Values  # before that step
    values: Values  # [row, ...], at that step

    def state_of(self, rows: np.ndarray) -> Values:
        # NumPy keeps the engine's own order of axes in storage, which saves transposing every memory twice.
        return {name: torch.from_numpy(value.numpy(force=True)[rows]) for name, value in self.state.items()}


class Sweep:
    """The rows of every array are those of the pairs. A row's donor is its twin in the other half.

    A patch is judged by how far it moves a row towards its donor's answers: in this model, or in the sweep `goal`.
    """

    def __init__(self, runs: PairRuns, goal: Sweep | None = None) -> None:
        self.runs, self.model, self.pairs = runs, runs.model, runs.pairs
        self.rows, self.twin, scored = np.arange(2 * len(self.pairs)), self.pairs.twin, self.pairs.episodes.scored
        self.stop = np.where(scored.any(1), scored.cumsum(1).argmax(1) + 1, 0)  # After each row's last answer.
        self.logits: np.ndarray = (
            runs.window(self.rows, 0 * self.rows).run(self.model, None, ["logits"])[0]["logits"].numpy()
        )
        judged = (goal or self).logits
        self.donor_logits = judged[self.twin[:, None], self.pairs.answer_step]
        #: [row, step, output_channel]: the donor's answer less the row's own. It weighs the logits.
        self.contrast = (expit(self.donor_logits) - expit(judged)) * scored[..., None]
        #: [row, step]: how far the row's own answer is from its donor's.
        self.gap = answer_gap(self.logits, self.donor_logits) * scored
        #: [(into clean, into corrupted)]: the logit difference that a perfect patch recovers, summed over episodes.
        self.difference = (self.contrast * (self.donor_logits - judged)).reshape(2, -1).sum(1, np.float64)

    def shares(self, recovered: np.ndarray) -> np.ndarray:
        """[..., direction, 2]: what is recovered of the answer gap and of the logit difference, as a share of each."""
        whole = np.stack([self.gap.reshape(2, -1).sum(1), self.difference], 1)
        is_moved = self.difference >= LEAST_DIFFERENCE * len(self.pairs)
        return recovered / np.where(is_moved[:, None], whole, np.nan) + 0.0  # Adding 0 turns −0 into 0.

    def moments(self, hooks: Sequence[str], steps: Collection[int]) -> Iterator[Moment]:
        """One step at a time and in order, so that no trace of the memory is ever held."""
        state, reached = self.model.initial_state(len(self.rows)), 0 * self.rows
        for step in map(self.pairs.steps_at, sorted(steps)):
            is_there = step != NO_MATCH
            if not is_there.any():
                yield Moment(step, state, {hook: torch.zeros(len(step), *self.model.shapes[hook]) for hook in hooks})
                continue
            if (step < reached)[is_there].any():  # Where phases take turns, a later step may have an earlier twin.
                state, reached = self.model.initial_state(len(self.rows)), 0 * self.rows
            start = np.where(is_there, step, reached)
            if (reached < start).any():
                state = self.runs.window(self.rows, reached, start).run(self.model, state, []).state
            reached = start + is_there
            values, after = self.runs.window(self.rows, start, reached).run(self.model, state, hooks)
            yield Moment(step, state, {hook: value[:, 0] for hook, value in values.items()})
            state = after

    def restored(
        self, hooks: Sequence[str], steps: Collection[int], by: str | None = None, from_step: int | None = None
    ) -> dict[str, np.ndarray]:
        """For each hook point, the `shares` [step, part, (patch, sham), (into clean, into corrupted), 2]."""
        fixed = None if from_step is None else next(self.moments(hooks, [from_step]))
        found: dict[str, list[np.ndarray]] = {hook: [] for hook in hooks}
        for moment in self.moments(hooks, steps):
            source = fixed or moment
            can_patch = self.can_patch(moment) & (source.step != NO_MATCH)
            for hook in hooks:
                donor = torch.from_numpy(np.roll(source.values[hook].numpy(), len(self.pairs), 0))
                axis = split_axis(self.model.hooks[hook], by)
                found[hook].append(self.shares(self._cells(hook, moment, donor, can_patch, axis)))
        return {hook: np.array(cells) for hook, cells in found.items()}

    def can_patch(self, moment: Moment) -> np.ndarray:
        """[row]: it has this step, and an answer still to give."""
        return (moment.step != NO_MATCH) & (moment.step < self.stop)

    def rest(self, moment: Moment, rows: np.ndarray) -> tuple[Window, tuple[np.ndarray, np.ndarray]]:
        """These rows from that moment to their last answer, and the index of those steps in arrays [row, step]."""
        window = self.runs.window(rows, moment.step[rows], self.stop[rows])
        steps = moment.step[rows, None] + np.arange(window.episodes.steps)
        return window, (rows[:, None], np.where(window.episodes.valid, steps, 0))

    def gains(self, hook: str, moment: Moment, rows: np.ndarray, value: Tensor) -> np.ndarray:
        """[row, 2]: how far that value moves each of these rows towards its donor, in answers and in logits."""
        window, cells = self.rest(moment, rows)
        patched = window.run(self.model, moment.state_of(rows), ["logits"], AtStart(hook, 0.0, value))
        scored = window.episodes.scored
        logits, cells = (
            patched.traces["logits"].numpy()[scored],
            (np.broadcast_to(cells[0], scored.shape)[scored], cells[1][scored]),
        )
        in_logits = ((logits - self.logits[cells]) * self.contrast[cells]).sum(-1)
        in_answers = self.gap[cells] - answer_gap(logits, self.donor_logits[cells])
        in_answers, in_logits = (np.bincount(scored.nonzero()[0], one, len(rows)) for one in (in_answers, in_logits))
        # An episode that the patch only harms recovers nothing, however many of its answers are spoilt.
        return np.stack([in_answers.clip(min=0), in_logits], axis=1)

    def _cells(self, hook: str, moment: Moment, donor: Tensor, can_patch: np.ndarray, axis: int | None) -> np.ndarray:
        """Runs all parts, directions and shams of a hook point and step together, but not those that change nothing."""
        own, point = moment.values[hook], self.model.hooks[hook]
        parts = 1 if axis is None else own.shape[axis]
        recovered = np.zeros((parts, 2, 2, 2))
        if np.array_equal(own.numpy(), donor.numpy()):
            return recovered
        unpatched = own.numpy()
        patches = np.stack([donor.numpy(), sham(point, own, donor, torch.from_numpy(can_patch)).numpy()])
        differs = (patches != unpatched).any(tuple(other + 1 for other in range(1, own.ndim) if other != axis))
        cells = np.argwhere(differs.reshape(2, len(own), parts) & can_patch[:, None])

        episodes = self.pairs.episodes
        numbers = sum(value[0].numel() for value in [own, *moment.state.values()])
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
            np.add.at(recovered, (part, kind, rows // len(self.pairs)), self.gains(hook, moment, rows, value))
        return recovered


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
    return next((axis for axis, dim in enumerate(point.dims, 1) if by in (dim, last_word(dim))), None)


def last_word(dim: str) -> str:
    return dim.rpartition("_")[2]
