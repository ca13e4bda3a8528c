"""What a network did, intact and under interventions, as plain arrays. The search and the check see nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ntm_probe.programs.language import Input, read_inputs

READ, WRITE, CELL = KINDS = ("read", "write", "cell")  # What a trial changes: a read head, a write head, or a cell.
BLURRED = -1  # The row of a head that is on no row in particular.
TOLERANCE = 0.1  # Between probabilities.
FEW_ROWS = (-3, -2, -1, 1, 2, 3)

Writes = tuple[tuple[int, int], ...]  # The steps at which a row was written, and by which head, the latest first.


class Behaviour(NamedTuple):
    """Some runs of a network."""

    output: np.ndarray  # [run, step, output_channel], from 0 to 1
    reads: np.ndarray  # [run, step, read_head]: a row, or BLURRED
    writes: np.ndarray  # [run, step, write_head]


class Trial(NamedTuple):
    """One intervention in one episode.

    A cell is named twice: for the network by its `row`, and for a program by the steps at which it was `written`.
    """

    kind: str
    episode: int
    step: int
    head: int = 0
    by: int = 0  # So many rows; or if 0, to the cell.
    row: int = 0
    written: Writes = ()
    donor: int = 0  # The episode that gives its cell, from the same row,
    donor_step: int = 0  # as it is after this step.
    donor_written: Writes = ()


@dataclass(eq=False)
class Experiments:
    """Episodes without their targets, trials in them, and what one network did."""

    inputs: dict[str, int]  # Each channel's name and width,
    outputs: dict[str, int]  # as a program has them.
    input: np.ndarray  # [episode, step, input_channel]
    shown: np.ndarray  # [episode, step]
    scored: np.ndarray  # [episode, step]
    lengths: np.ndarray  # [episode]
    rows: int
    writes_first: bool  # A step's read sees that step's write.
    intact: Behaviour
    trials: list[Trial]
    changed: Behaviour  # A run for each trial.
    _steps: dict[tuple, list[list[Input]]] = field(default_factory=dict, repr=False)

    def steps(self, names: Mapping[str, int]) -> list[list[Input]]:
        """[episode][step]: the inputs, for a program that has these names for them."""
        key = tuple(names.items())
        if key not in self._steps:
            episodes = zip(self.input, self.shown, self.lengths, strict=True)
            self._steps[key] = [read_inputs(names, input[:end], shown[:end]) for input, shown, end in episodes]
        return self._steps[key]

    @cached_property
    def gives_bits(self) -> bool:
        """Whether the network's answers are bits, and not probabilities: it is sure of nine in ten of them."""
        return bool((np.abs(self.intact.output[self.scored] - 0.5) > 0.4).mean() >= 0.9)

    @cached_property
    def stays_moved(self) -> list[bool]:
        """For each write head, whether it goes on from the row that it is moved to. If not, it does not count rows."""
        stayed: list[list[bool]] = [[] for _ in range(self.intact.writes.shape[-1])]
        for trial, rows in zip(self.trials, self.changed.writes, strict=True):
            if trial.kind == WRITE and trial.by and trial.row != BLURRED:
                later = np.flatnonzero(self.shown[trial.episode, trial.step + 1 :]) + trial.step + 1
                if len(later) and (usual := self.intact.writes[trial.episode, later[0], trial.head]) != BLURRED:
                    stayed[trial.head].append(rows[later[0], trial.head] == (usual + trial.by) % self.rows)
        return [sum(own) >= len(own) / 3 for own in stayed]

    def differ(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether two of its outputs [..., output_channel] differ in a bit, or by over 0.1 in a probability."""
        return ((first > 0.5) != (second > 0.5) if self.gives_bits else np.abs(first - second) > TOLERANCE).any(-1)

    def __getstate__(self) -> dict:
        return vars(self) | {"_steps": {}}


def plan_trials(intact: Behaviour, lengths: np.ndarray, rows: int, each: int, rng: np.random.Generator) -> list[Trial]:
    """`each` trials of each kind in every episode, at random steps. They depend on the network, and on no program."""
    trials = []
    histories = [history_of(writes[:length]) for writes, length in zip(intact.writes, lengths, strict=True)]
    for episode, length in enumerate(lengths.tolist()):
        for kind in KINDS * each:
            step = int(rng.integers(length))
            cells = {row: earlier for row, all in histories[episode].items() if (earlier := _before(all, step, kind))}
            row = list(cells)[rng.integers(len(cells))] if cells else None
            if kind != CELL:
                places = (intact.reads if kind == READ else intact.writes)[episode, step].tolist()
                head = int(rng.integers(len(places)))
                if row is None or rng.random() < 0.5:
                    by = FEW_ROWS[rng.integers(len(FEW_ROWS))]
                    row = BLURRED if places[head] == BLURRED else (places[head] + by) % rows
                    trials.append(Trial(kind, episode, step, head, by, row, cells.get(row, ())))
                else:
                    trials.append(Trial(kind, episode, step, head, row=row, written=cells[row]))
            elif row is not None:
                for donor in rng.permutation(len(lengths)).tolist():
                    last = min(step, int(lengths[donor]) - 1)
                    if donor != episode and (written := _before(histories[donor].get(row, ()), last, kind)):
                        trials.append(Trial(kind, episode, step, 0, 0, row, cells[row], donor, last, written))
                        break
    return trials


def history_of(rows: np.ndarray) -> dict[int, Writes]:
    """When each row was written, from the write heads' rows [step, head]."""
    history: dict[int, Writes] = {}
    for step, head in np.argwhere(rows != BLURRED).tolist():
        row = int(rows[step, head])
        history[row] = ((step, head), *history.get(row, ()))
    return history


def _before(writes: Writes, step: int, kind: str) -> Writes:
    """The writes that an intervention at this step comes after. A cell is changed after the step's own write."""
    return tuple(write for write in writes if write[0] < step + (kind == CELL))
