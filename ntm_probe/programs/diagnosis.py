"""Where a network leaves its program at sizes beyond training, and which parts are to blame.

The proof is to hand those parts to the program, and count the errors that remain.
"""

import itertools
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ntm_probe.programs.check import Wiring, same
from ntm_probe.programs.experiments import BLURRED, READ, WRITE, Experiments
from ntm_probe.programs.language import ENDLESS, read_inputs
from ntm_probe.programs.network import Network
from ntm_probe.programs.program import Program, Run
from ntm_probe.programs.results import COUNTER, PARTS, READ_HEAD, WRITE_HEAD, Diagnosis
from ntm_probe.tasks import Episodes

MENDED = 0.1  # The share of the errors that may be left.
GRACES = (0, 4, 16)  # In steps. The one that leaves the fewest errors counts.


class Diagnoser:
    """A network and its faithful program. `experiments` at the training sizes say in which rows its cells lie."""

    def __init__(self, network: Network, program: Program, wiring: Wiring, experiments: Experiments) -> None:
        self.network, self.program, self.wiring, self.experiments = network, program, wiring, experiments
        offsets: Counter[int] = Counter()
        rows: Counter[tuple[Hashable, int]] = Counter()
        for inputs, written in zip(experiments.steps(program.inputs), experiments.intact.writes, strict=True):
            for step, writer, place in _useful_writes(program.execute(inputs), program.readers):
                if (row := int(written[step, wiring.writers[writer]])) != BLURRED:
                    if isinstance(place, int):
                        offsets[(row - self._rows_from_origin(place)) % network.rows] += 1
                    else:
                        rows[place, row] += 1
        self._origin = max(offsets, key=offsets.__getitem__, default=0)
        self._keyed = dict(pair for pair, _ in reversed(rows.most_common()))

    def diagnose(self, episodes: Episodes, sizes: dict[str, int]) -> Diagnosis:
        runs = [
            self.program.execute(read_inputs(self.program.inputs, *one))
            for one in zip(episodes.input, episodes.shown, strict=True)
        ]
        said = np.array([self.program.as_outputs(run.answers) for run in runs])

        def wrong(output: np.ndarray) -> np.ndarray:
            return ~same(said, output, self.experiments.gives_bits) & episodes.scored

        intact = self.network.behaviour(episodes)
        errors, outputs = wrong(intact.output), episodes.scored.sum()
        reads, writes = self._reads(runs, episodes), self._writes(runs, episodes)

        counting = self._counting(episodes)

        def left_with(parts: Sequence[str], parked: np.ndarray) -> int:
            shown, handed_over = counting if counting and COUNTER in parts else (episodes, [])
            if READ_HEAD in parts:
                handed_over = [*handed_over, *self._steering(READ, self.wiring.readers, reads)]
            if WRITE_HEAD in parts:
                handed_over = [*handed_over, *self._steering(WRITE, self.wiring.writers, parked)]
            return int(wrong(self.network.behaviour(shown, handed_over).output).sum())

        parkings = [self._parked(writes, episodes, grace) for grace in GRACES]
        left: dict[str, int] = {}
        for parts in _sets_of([part for part in PARTS if counting or part != COUNTER]):
            if len(parts) == 1 or READ_HEAD not in parts or cause_of(left, int(errors.sum())) is None:
                tried = parkings if WRITE_HEAD in parts else parkings[:1]
                left[" and ".join(parts)] = min(left_with(parts, parked) for parked in tried)

        cause, departs = cause_of(left, int(errors.sum())), errors
        if cause and READ_HEAD in cause:
            departs = departs | ((reads != BLURRED) & (reads != intact.reads[..., self.wiring.readers])).any(-1)
        if cause and WRITE_HEAD in cause:
            departs = departs | _strays(writes, intact.writes[..., self.wiring.writers])
        steps = departs.argmax(1)[errors.any(1)]
        leaves_at = int(np.sort(steps)[(len(steps) - 1) // 2]) if len(steps) else None
        remaining = {part: float(count / outputs) for part, count in left.items()}
        return Diagnosis(sizes, float(errors.sum() / outputs), leaves_at, cause, remaining)

    def _rows_from_origin(self, place: int) -> int:
        return self.wiring.direction * ((place + ENDLESS // 2) % ENDLESS - ENDLESS // 2)

    def _row(self, place: Hashable) -> int:
        if isinstance(place, int):
            return (self._origin + self._rows_from_origin(place)) % self.network.rows
        return self._keyed.get(place, BLURRED)

    def _reads(self, runs: list[Run], episodes: Episodes) -> np.ndarray:
        """[episode, step, reader]: the program's rows, at each answer and the step before it."""
        rows = np.array(
            [[[self._row(place) for place, _ in heads[: self.program.readers]] for heads in run.heads] for run in runs]
        )
        answering = episodes.scored | np.pad(episodes.scored[:, 1:] & ~episodes.shown[:, :-1], [(0, 0), (0, 1)])
        return np.where(answering[..., None], rows, BLURRED)

    def _writes(self, runs: list[Run], episodes: Episodes) -> np.ndarray:
        """[episode, step, writer]: the program's rows, where it writes a cell that it will come to."""
        rows = np.full((*episodes.valid.shape, self.program.writers), BLURRED)
        for own, run, length in zip(rows, runs, episodes.valid.sum(1), strict=True):
            for step, writer, place in _useful_writes(run._replace(heads=run.heads[:length]), self.program.readers):
                own[step, writer] = self._row(place)
        return rows

    def _parked(self, writes: np.ndarray, episodes: Episodes, grace: int) -> np.ndarray:
        """A head cannot be told not to write. So between its writes it is held on the row furthest from them all.

        It is left alone for `grace` steps after each, since a network may take a few to finish what is one write here.
        """
        step = np.arange(writes.shape[1])[:, None]
        is_idle = step - np.maximum.accumulate(np.where(writes != BLURRED, step, -grace - 1), axis=1) > grace
        gap = np.abs(np.arange(self.network.rows)[:, None] - np.unique(writes[writes != BLURRED]))
        spare = np.minimum(gap, self.network.rows - gap).min(1, initial=self.network.rows).argmax()
        return np.where(is_idle & episodes.valid[..., None], spare, writes)

    def _steering(self, kind: str, heads: tuple[int, ...], rows: np.ndarray) -> list[Any]:
        return [one for own, head in enumerate(heads) for one in self.network.steering(kind, head, rows[..., own])]

    def _counting(self, episodes: Episodes) -> tuple[Episodes, list[Any]] | None:
        """The episodes and interventions with which the program does the counting, if a number is beyond training.

        The network is shown the nearest number that it knows. Whenever the program's counter changes, the controller
        gets the state that it has in that run when the counter there has the nearest value.
        """
        seen = self.experiments.input
        known = replace(episodes, input=np.clip(episodes.input, seen.min((0, 1)), seen.max((0, 1))))
        if np.array_equal(known.input, episodes.input):
            return None
        source, where = np.zeros(episodes.valid.shape, int), np.zeros(episodes.valid.shape, bool)
        for number, length in enumerate(episodes.valid.sum(1)):
            own, other = (self._counters(one, number, length) for one in (episodes, known))
            differing = (own != other).any(0)
            changes, offers = (np.flatnonzero(np.diff(one[:, differing], axis=0).any(1)) + 1 for one in (own, other))
            if len(changes) and len(offers):
                distance = np.abs(own[changes, None] - other[offers])[..., differing].sum(-1)
                distance = np.where((changes == changes[0])[:, None] == (offers == offers[0]), distance, np.inf)
                source[number, changes], where[number, changes] = offers[distance.argmin(1)], True
        return (known, self.network.restoring_controller(known, source, where)) if where.any() else None

    def _counters(self, episodes: Episodes, number: int, length: int) -> np.ndarray:
        """[step, variable]: the program's whole numbers."""
        steps = self.program.trace(episodes.input[number, :length], episodes.shown[number, :length])
        names = [name for name, value in steps[0].variables.items() if type(value) is int]
        values = [[step.variables.get(name) for name in names] for step in steps]
        return np.array([[value if type(value) is int else 0 for value in row] for row in values]).reshape(length, -1)


def _sets_of(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """The smallest first."""
    return [some for size in range(1, len(parts) + 1) for some in itertools.combinations(parts, size)]


def cause_of(left: Mapping[str, int], errors: int) -> str | None:
    """The smallest set of parts that mends the network, or mends nearly as much as any, if that is at least half.

    A read head that is held on its rows also hides a fault that only misleads it, so it is blamed last.
    """
    for blames_reader in False, True:
        counts = {parts: count for parts, count in left.items() if (READ_HEAD in parts) == blames_reader}
        enough = min(min(counts.values()) + MENDED * errors, errors / 2)
        if mending := [parts for parts, count in counts.items() if errors and count <= enough]:
            return min(mending, key=lambda parts: (parts.count(" and "), counts[parts]))
    return None


def _useful_writes(run: Run, readers: int) -> list[tuple[int, int, Hashable]]:
    """The step, writer and place of each write to a cell that a reader is on, then or later."""
    last_read = {place: step for step, heads in enumerate(run.heads) for place, _ in heads[:readers]}
    return [(step, writer, place) for step, writer, place, _ in run.writes if last_read.get(place, -1) >= step]


def _strays(meant: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[episode, step]: a write head misses its row, or comes to one of the program's cells when it should not."""
    is_cell = np.array([np.isin(own, cells[cells != BLURRED]) for own, cells in zip(rows, meant, strict=True)])
    arrives = rows != np.roll(rows, 1, axis=1)
    return np.where(meant == BLURRED, is_cell & arrives, rows != meant).any(-1)
