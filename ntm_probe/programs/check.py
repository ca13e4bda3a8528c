"""The check: does a program do what the network does, and does it change as the network does?"""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ntm_probe.errors import ProbeError
from ntm_probe.programs.experiments import CELL, KINDS, READ, TOLERANCE, Experiments, Trial, Writes, history_of
from ntm_probe.programs.language import UNKNOWN_CELL
from ntm_probe.programs.program import FREE_ROW, Move, Program, Run, Swap

BARS = {"agreement": 0.95, "moves": 0.8, "stays": 0.8, "covered": 0.5}
FEWEST_CASES = 30  # A kind of intervention with fewer outputs to go by gives no score.
PILOT_TRIALS = 150  # On which the heads are matched.

#: What is counted in each trial: its later outputs, those for which the program has a value, those that it says will
#: change, and will not, and for each of those two how often the network does so.
LATER, COVERED, MOVING, MOVED, STAYING, STAYED = range(6)
SHARES = {"moves": (MOVED, MOVING), "stays": (STAYED, STAYING), "covered": (COVERED, LATER)}


class Wiring(NamedTuple):
    """Which of the network's heads each of the program's is, and whether its rows run up (+1) or down (−1)."""

    readers: tuple[int, ...] = (0,)
    writers: tuple[int, ...] = (0,)
    direction: int = 1


@dataclass(frozen=True)
class Scores:
    """`agreement` is that of the worst phase, and the others those of the worst kind of intervention, or NaN."""

    agreement: float
    moves: float
    stays: float
    covered: float

    @property
    def faithful(self) -> bool:
        return all(getattr(self, name) >= bar for name, bar in BARS.items())


@dataclass(frozen=True)
class Fault:
    """Where a program fails most, under the score that is furthest below its bar."""

    score: str
    part: str | None = None  # "read head 0", "write head 1", "a cell" or "the output"
    phase: str | None = None
    step: int | None = None  # Within the phase, from 0.

    def __str__(self) -> str:
        if self.part is None:
            return "it predicts no change under any intervention"
        where = f"at step {self.step} of the {self.phase} phase"
        if self.score == "agreement":
            return f"{self.part} first departs from it {where}"
        what = {"moves": "does not change as it says", "stays": "changes where it says not", "covered": "is beyond it"}
        change = "replaced" if self.part == "a cell" else "moved"
        return f"when {self.part} is {change} {where}, the network {what[self.score]}"


class Verdict(NamedTuple):
    program: Program
    wiring: Wiring
    scores: Scores
    fault: Fault | None


class Comparison:
    """A program, put through the same experiments as a network. Each episode and trial is run when it is asked for."""

    def __init__(self, program: Program, experiments: Experiments, wiring: Wiring) -> None:
        self.program, self.experiments, self.wiring = program, experiments, wiring
        self.inputs = experiments.steps(program.inputs)
        self._runs: dict[int, Run] = {}
        self._outputs = np.empty(experiments.intact.output.shape)
        self._has_outputs: set[int] = set()

    def run(self, episode: int) -> Run:
        """The program's intact run."""
        if episode not in self._runs:
            self._runs[episode] = self._execute(episode, None)
        return self._runs[episode]

    def outputs(self, episodes: Sequence[int]) -> np.ndarray:
        """The program's intact outputs [episode, step, output_channel]."""
        if new := list(set(episodes) - self._has_outputs):
            self._outputs[new] = self._as_array([self.run(episode).answers for episode in new])
            self._has_outputs.update(new)
        return self._outputs[episodes]

    def agrees(self, episodes: Sequence[int]) -> np.ndarray:
        """[episode, step]: program and network give the same vector."""
        return same(self.outputs(episodes), self.experiments.intact.output[episodes], self.experiments.gives_bits)

    def counts(self, numbers: Sequence[int]) -> np.ndarray:
        """[trial, count], for the trials with these numbers."""
        trials = [self.experiments.trials[number] for number in numbers]
        said = self._as_array([self.answers(trial) for trial in trials])
        return count_steps(self.experiments, numbers, said, self.outputs([trial.episode for trial in trials])).sum(1)

    def change(self, trial: Trial) -> Move | Swap | None:
        """The trial's intervention, made in the program. It is None if the program has no such head or cell."""
        run = self.run(trial.episode)
        place = self.place(run, trial.written)
        if trial.kind == CELL:
            if place is None:
                return None
            donor = self.run(trial.donor)
            source = self.place(donor, trial.donor_written)
            cells = [cell for step, _, at, cell in donor.writes if at == source and step <= trial.donor_step]
            return Swap(trial.step, place, cells[-1] if cells else UNKNOWN_CELL)
        heads, first = (self.wiring.readers, 0) if trial.kind == READ else (self.wiring.writers, self.program.readers)
        if trial.head not in heads:
            return None
        head = first + heads.index(trial.head)
        if trial.by and any(self.experiments.stays_moved[writer] for writer in self.wiring.writers):
            place = None  # This network counts rows, so a program that cannot is lost.
        elif trial.by and place is None:
            place = FREE_ROW
        return Move(trial.step, head, run.heads[trial.step][head][1], trial.by * self.wiring.direction, place)

    def answers(self, trial: Trial) -> list:
        """What the program returns at each step of the trial."""
        change = self.change(trial)
        return (self.run(trial.episode) if change is None else self._execute(trial.episode, change)).answers

    def _execute(self, episode: int, change: Move | Swap | None) -> Run:
        return self.program.execute(self.inputs[episode], self.experiments.rows, change)

    def place(self, run: Run, written: Writes) -> Hashable:
        """Where the program made the latest of these writes that it makes at all."""
        for step, head in written:
            for index in range(bisect.bisect_left(run.writes, (step,)), len(run.writes)):
                written_at, writer, place, _ = run.writes[index]
                if written_at > step:
                    break
                if self.wiring.writers[writer] == head:
                    return place
        return None

    def _as_array(self, answers: list[list]) -> np.ndarray:
        outputs = np.full((len(answers), *self._outputs.shape[1:]), np.nan)
        inside = np.arange(self.experiments.scored.shape[1]) < np.array(list(map(len, answers)))[:, None]
        outputs[inside] = self.program.as_outputs(itertools.chain.from_iterable(answers))
        return outputs


def check_program(
    program: Program, experiments: Experiments, phases: np.ndarray, wiring: Wiring | None = None
) -> Verdict:
    """Scores a program on all the experiments. `phases` [episode, step] has each step's phase by name."""
    for kind, own, wanted in (
        ("INPUTS", program.inputs, experiments.inputs),
        ("OUTPUTS", program.outputs, experiments.outputs),
    ):
        if sum(own.values()) != sum(wanted.values()):
            raise ProbeError(f"the channels of {program.name} do not fit this task, which has {kind} = {wanted}")
    comparison = Comparison(program, experiments, wiring or match_heads(program, experiments))
    agrees, scored = comparison.agrees(range(len(phases))), experiments.scored
    counts = comparison.counts(range(len(experiments.trials)))
    agreements = {phase: float(agrees[scored & (phases == phase)].mean()) for phase in np.unique(phases[scored])}
    shares = {"agreement": agreements, **shares_by_kind(counts, experiments.trials)}
    scores = Scores(**{name: min(own.values(), default=math.nan) for name, own in shares.items()})
    if scores.faithful:
        return Verdict(program, comparison.wiring, scores, None)

    gaps = {name: getattr(scores, name) - bar for name, bar in BARS.items() if getattr(scores, name) < bar}
    score = "agreement" if "agreement" in gaps else min(gaps, key=gaps.__getitem__, default=None)
    if score is None:
        return Verdict(program, comparison.wiring, scores, Fault("moves"))
    worst = min(shares[score], key=shares[score].__getitem__)
    if score == "agreement":
        failures = _departures(comparison, ~agrees & scored & (phases == worst))
    else:
        part, whole = SHARES[score]
        failures = [
            (trial.episode, trial.step, "a cell" if worst == CELL else f"{worst} head {trial.head}")
            for trial, count in zip(experiments.trials, counts, strict=True)
            for _ in range(count[whole] - count[part])
            if trial.kind == worst
        ]
    places = Counter(
        (who, str(phases[episode, step]), int((phases[episode, :step] == phases[episode, step]).sum()))
        for episode, step, who in failures
    )
    return Verdict(program, comparison.wiring, scores, Fault(score, *places.most_common(1)[0][0]))


def _departures(comparison: Comparison, wrong: np.ndarray) -> list[tuple[int, int, str]]:
    """For each episode with a wrong output: its step, and the read head that is then on another cell, if one is."""
    experiments, wiring, found = comparison.experiments, comparison.wiring, []
    for episode in np.flatnonzero(wrong.any(1)).tolist():
        step, run, who = int(wrong[episode].argmax()), comparison.run(episode), "the output"
        history = history_of(experiments.intact.writes[episode, : step + 1])
        for (place, _), head in zip(run.heads[step], wiring.readers, strict=False):
            if comparison.place(run, history.get(experiments.intact.reads[episode, step, head], ())) != place:
                who = f"read head {head}"
        found.append((episode, step, who))
    return found


def count_steps(experiments: Experiments, numbers: Any, said: np.ndarray, said_before: np.ndarray) -> np.ndarray:
    """[trial, step, count], from a program's outputs in the trials with these numbers, and in their intact episodes."""
    trials = [experiments.trials[number] for number in numbers]
    episodes = [trial.episode for trial in trials]
    did, did_before = experiments.changed.output[numbers], experiments.intact.output[episodes]
    first = np.array([trial.step + (trial.kind == CELL) for trial in trials])
    later = experiments.scored[episodes] & (np.arange(said.shape[1]) >= first[:, None])

    covered = later & ~np.isnan(said).any(-1)
    comparable, changes = covered & ~np.isnan(said_before).any(-1), np.abs(said - said_before) > TOLERANCE
    moving, staying = comparable & changes.any(-1), comparable & ~changes.any(-1)
    stayed = ~experiments.differ(did, did_before)
    if experiments.gives_bits:
        moved = ~stayed & same(said, did, as_bits=True)
    else:
        moved = (~changes | ((did - did_before) * np.sign(said - said_before) > TOLERANCE)).all(-1)
    return np.stack([later, covered, moving, moving & moved, staying, staying & stayed], -1)


def same(said: np.ndarray, output: np.ndarray, as_bits: bool) -> np.ndarray:
    """Whether a program's vectors are the network's: the same bits, or probabilities within 0.1. NaN disagrees."""
    return (np.abs(said - (output > 0.5 if as_bits else output)) <= TOLERANCE).all(-1)


def shares_by_kind(counts: np.ndarray, trials: Sequence[Trial]) -> dict[str, dict[str, float]]:
    """`moves`, `stays` and `covered`, each for those kinds of intervention that have enough cases."""
    kinds = np.array([trial.kind for trial in trials])
    totals = {kind: counts[kinds == kind].sum(0) for kind in KINDS}
    return {
        name: {kind: float(own[part] / own[whole]) for kind, own in totals.items() if own[whole] >= FEWEST_CASES}
        for name, (part, whole) in SHARES.items()
    }


def match_heads(program: Program, experiments: Experiments) -> Wiring:
    """The heads and the direction with which the program best predicts some of the trials."""
    readers, writers = experiments.intact.reads.shape[-1], experiments.intact.writes.shape[-1]
    for kind, wanted, there in ("read", program.readers, readers), ("write", program.writers, writers):
        if wanted > there:
            raise ProbeError(f"{program.name} has {wanted} {kind} heads, but the network has only {there}")
    pilot = np.random.default_rng(0).permutation(len(experiments.trials))[: PILOT_TRIALS * max(readers, writers)]
    best = Wiring(tuple(range(program.readers)), tuple(range(program.writers)))
    comparison = Comparison(program, experiments, best)

    def merit(wiring: Wiring) -> int:
        comparison.wiring = wiring  # The intact runs do not depend on it.
        total = comparison.counts(pilot.tolist()).sum(0)
        return 2 * (total[MOVED] + total[STAYED]) - total[MOVING] - total[STAYING]

    merits = {best: merit(best)}
    while True:
        merits |= {wiring: merit(wiring) for wiring in _neighbours(best, readers, writers) if wiring not in merits}
        if merits[better := max(merits, key=merits.__getitem__)] == merits[best]:
            return best
        best = better


def _neighbours(wiring: Wiring, readers: int, writers: int) -> Iterable[Wiring]:
    """The wirings that differ in one head, or in the direction, or in both."""
    for turned in wiring, wiring._replace(direction=-wiring.direction):
        yield from (turned._replace(readers=heads) for heads in _exchanges(wiring.readers, readers))
        yield from (turned._replace(writers=heads) for heads in _exchanges(wiring.writers, writers))


def _exchanges(heads: tuple[int, ...], count: int) -> Iterable[tuple[int, ...]]:
    for old, new in itertools.product(heads, range(count)):
        yield tuple({old: new, new: old}.get(head, head) for head in heads)
