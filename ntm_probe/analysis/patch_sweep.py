"""One model's sweep of patches. Each patched run starts at its own step, from the state of the run that it patches."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ntm_probe.analysis.patch_pairs import Pairs
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.arithmetic import to_distribution
from ntm_probe.interventions.site import SHARES
from ntm_probe.models.controller import Values
from ntm_probe.models.edits import Edit
from ntm_probe.models.ntm import NTM
from ntm_probe.models.vocabulary import DIMS, DISTRIBUTIONS
from ntm_probe.tasks import Episodes

BATCH_NUMBERS = 2**22  # About how many numbers the states, patches and episodes of one batch hold.


class Sweep:
    """The rows of every tensor are those of `pairs.episodes`. A row's donor is its twin in the other half."""

    def __init__(self, model: NTM, pairs: Pairs) -> None:
        self.model, self.pairs, self.steps = model, pairs, range(pairs.episodes.steps)
        self.logits = self._run(["logits"], self.steps)[0]["logits"]
        output = self.logits.sigmoid() * torch.from_numpy(pairs.episodes.scored)[..., None]
        #: [row, step, output_channel]: the donor's answer less the row's own. It weighs the logits.
        self.contrast = self._twins(output) - output
        #: The logit difference that a perfect patch recovers, summed over episodes. It is the same in both directions.
        self.difference = float((self.contrast * (self._twins(self.logits) - self.logits)).double().sum() / 2)

    def recovered(
        self, hooks: Sequence[str], steps: Collection[int], by: str | None = None, from_step: int | None = None
    ) -> dict[str, np.ndarray]:
        """For each hook point, the logit difference recovered: [step, part, (into clean, corrupted), (patch, sham)]."""
        fixed = None
        if from_step is not None:
            state = self._run([], range(from_step))[1] if from_step else None
            fixed = self._run(hooks, range(from_step, from_step + 1), state)[0]

        found: dict[str, list[np.ndarray]] = {hook: [] for hook in hooks}
        state = self.model.initial_state(len(self.logits))
        for step in range(max(steps) + 1):  # One step at a time, so that no trace of the memory is ever held.
            values, after = self._run(hooks, range(step, step + 1), state)
            for hook in hooks if step in steps else ():
                donor = self._twins((fixed or values)[hook][:, 0])
                found[hook].append(self._cells(hook, step, state, values[hook][:, 0], donor, split_axis(hook, by)))
            state = after
        return {hook: np.array(cells) for hook, cells in found.items()}

    def _cells(self, hook: str, step: int, state: Values, own: Tensor, donor: Tensor, axis: int | None) -> np.ndarray:
        """Runs all parts, directions and shams of a hook point and step together, but not those that change nothing."""
        count, parts = len(self.pairs), 1 if axis is None else own.shape[axis]
        recovered = np.zeros((parts, 2, 2))
        if torch.equal(own, donor):
            return recovered
        valid = torch.from_numpy(self.pairs.episodes.valid[:, step])
        patches = torch.stack([donor, sham(hook, own, donor, valid)])
        differs = patches != own
        differs = (differs if axis is None else differs.movedim(axis + 1, 2)).reshape(2, len(own), parts, -1).any(-1)

        episodes = self.pairs.episodes
        numbers = sum(value[0].numel() for value in [own, *state.values()])
        numbers += episodes.input[0].size + 3 * episodes.target[0].size
        for batch in (differs & valid[:, None]).nonzero().split(max(BATCH_NUMBERS // numbers, 1)):
            if not len(batch):
                break
            kind, row, part = batch.T
            value = patches[kind, row]
            if axis is not None:
                value = _only_part(value, own[row], part, axis)
                value = to_distribution(value) if hook in DISTRIBUTIONS else value
            gains = self._gains(_Overwrite(hook, step, value), row, state)
            np.add.at(recovered, (part.numpy(), row.numpy() // count, kind.numpy()), gains)
        return recovered

    def _gains(self, patch: "_Overwrite", row: Tensor, state: Values) -> np.ndarray:
        """How far the patch moves the logit difference of each of these rows towards its donor's."""
        rest, rows = self.steps[patch.step :], row.numpy()
        logits = run_tensors(
            self.model,
            self.pairs.episodes[rows],
            [*self.pairs.displacements(rest, rows), patch],
            ["logits"],
            steps=rest,
            state={name: value.detach().index_select(0, row.to(value.device)) for name, value in state.items()},
        ).traces["logits"]
        return ((logits - self.logits[row, patch.step :]) * self.contrast[row, patch.step :]).sum((1, 2)).numpy()

    def _run(self, keep: Sequence[str], steps: range, state: Values | None = None) -> tuple[Values, Values]:
        pairs = self.pairs
        return run_tensors(self.model, pairs.episodes, pairs.displacements(steps), keep, steps=steps, state=state)

    def _twins(self, value: Tensor) -> Tensor:
        return value.roll(len(self.pairs), 0)


def sham(hook: str, own: Tensor, donor: Tensor, valid: Tensor) -> Tensor:
    """A patch like the real one that knows nothing of the row's twin. What it recovers comes of mere disturbance.

    It adds the change that the next pair gets, with alternate signs. That would take a weighting or a gate out of its
    range, so those move towards the next episode's in the same run, by no more than the real patch moves them.
    """
    row, count = torch.arange(len(own)), len(own) // 2
    other = row - row % count + (row + 1) % count
    other = torch.where(valid[other], other, row)
    change = donor - own
    if hook not in DISTRIBUTIONS + SHARES:
        return own.addcmul(change[other], (1 - 2 * (row % count % 2)).view(-1, *[1] * (own.ndim - 1)))
    towards = own[other] - own
    share = (change.norm(dim=-1, keepdim=True) / towards.norm(dim=-1, keepdim=True)).nan_to_num(0).clamp(max=1)
    return own.lerp(own[other], share)


def split_axis(hook: str, by: str | None) -> int | None:
    """The axis of a value [episode, ...] that `by` names, if the hook point has it."""
    return next((axis for axis, dim in enumerate(DIMS[hook], 1) if dim.rpartition("_")[2] == by), None)


def _only_part(value: Tensor, own: Tensor, part: Tensor, axis: int) -> Tensor:
    every = torch.arange(len(own))
    own.movedim(axis, 1)[every, part] = value.movedim(axis, 1)[every, part]
    return own


@dataclass(frozen=True, eq=False)
class _Overwrite:
    """`Set(hook, value, step=step)`, without the checks and copies that a user's value needs."""

    hook: str
    step: int
    value: Tensor

    def edits(self, model: NTM, episodes: Episodes, intact: Callable[[str], Tensor]) -> list[Edit]:
        when = torch.from_numpy(episodes.valid & (np.arange(episodes.steps) == self.step))
        return [Edit(self.hook, when, self.value.new_zeros([1] * (self.value.ndim + 1)), self.value[:, None])]
