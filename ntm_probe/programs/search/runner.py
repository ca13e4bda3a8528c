"""Runs drafts on the experiments, in the simulator: to tally how they do, or to take notes at every step."""

import re
from typing import NamedTuple

import numpy as np

from ntm_probe.programs.experiments import CELL, KINDS, WRITE, Experiments, Trial, Writes
from ntm_probe.programs.search import simulator
from ntm_probe.programs.search.compiler import Compiler
from ntm_probe.programs.search.drafts import NOTE, Draft, Layout, Part, Printer
from ntm_probe.programs.search.simulator import COUNTS, Cases, Plan, Work, simulate
from ntm_probe.programs.search.variables import Steps

TRIAL_TALLIES = len(KINDS) * COUNTS  # After these come the wrong outputs at each kind of step.
STEP_INSTRUCTIONS = 30  # The clock counts in steps of about this many.
DRAFT_COST = 2000  # To write and compile a draft takes about as long as so many steps.
NOTE_COST = 0.5  # And to take a note, with all that is then done with it.


class Watched(NamedTuple):
    """Every step of every episode, and then those of some trials, from the intervention on."""

    steps: Steps  # With the truth of the guards that were asked about.
    run: np.ndarray  # [step]
    notes: np.ndarray  # [step, note]: those that the draft took itself.


class Runner:
    """The runs are all the episodes, and then those trials that some output follows."""

    def __init__(self, printer: Printer) -> None:
        self.printer, self.compiler = printer, Compiler(printer)
        self.experiments = experiments = printer.vocabulary.experiments
        self.steps_run = 0  # The search's clock. Time would make its result depend on the machine.
        self.episodes, steps = experiments.scored.shape

        trials = experiments.trials
        first = np.array([trial.step + (trial.kind == CELL) for trial in trials], int)
        episode = np.array([trial.episode for trial in trials], int)
        later = experiments.scored[episode] & (np.arange(steps) >= first[:, None])
        self.numbers = np.array(sorted(np.flatnonzero(later.any(1)), key=episode.__getitem__), int)  # Of the trials.
        self.later = later[self.numbers]  # [trial, step]: the outputs that count.
        self.cases = self._cases()
        self.trials, self.lengths = self.cases.trials, experiments.lengths[episode[self.numbers]]
        self.changes = self.later & experiments.differ(
            experiments.changed.output[self.numbers], experiments.intact.output[self.trials["episode"]]
        )
        self.outputs = np.bincount(self.cases.step_kind[experiments.scored])  # At each kind of step.
        self.work = self._work()

    def plan(self, weight: np.ndarray) -> Plan:
        """To run every episode, and the trials that have some weight."""
        nothing, worth = np.zeros(self.episodes), np.zeros(TRIAL_TALLIES + len(self.outputs))
        until, no_notes = self.lengths * (weight > 0), (np.empty((0, 0)), np.empty(0, int))
        return Plan(np.arange(self.episodes), until, weight, worth, nothing, 0.0, np.inf, *no_notes)

    def tallies(self, draft: Draft, layout: Layout, plan: Plan) -> np.ndarray | None:
        """[episode, tally], or None if the draft fell behind."""
        tallies = np.zeros((self.episodes, len(plan.worth)))
        code = self.compiler.code(draft, layout)
        self._make_room(len(code.live) + 1)
        is_complete = simulate(code, self.cases, self.work, plan, tallies)
        self.steps_run += DRAFT_COST + int(self.work.clock[0]) // STEP_INSTRUCTIONS
        self.work.clock[0] = 0
        return tallies if is_complete else None

    def watch(self, draft: Draft, guards: dict[str, float], until: np.ndarray) -> Watched:
        """Runs each trial `until` some step. The guards are asked where a draft would give up."""
        asking = "\n".join([str(draft.rules.get(Part(NOTE), "")), *(f"note({guard})" for guard in guards)]).strip()
        draft = draft.with_rule(Part(NOTE), asking)
        first = np.concatenate([np.zeros(self.episodes, int), self.trials["step"]])
        counts = np.maximum(np.concatenate([self.experiments.lengths, until]) - first, 0)
        note_row, run = counts.cumsum() - counts - first, np.repeat(np.arange(len(counts)), counts)
        step = np.arange(len(run)) - note_row[run]
        episode = np.concatenate([np.arange(self.episodes), self.trials["episode"]])[run]
        before = np.where(step == 0, -1, note_row[np.where(step == first[run], episode, run)] + step - 1)

        layout = self.printer.layout(draft)
        notes = np.empty((len(run), len(re.findall(r"^note\w*\(", draft.text(), re.MULTILINE))))
        self.tallies(
            draft, layout, self.plan(np.ones(len(until)))._replace(until=until, notes=notes, note_row=note_row)
        )
        self.steps_run += int(NOTE_COST * notes.size)
        own = notes.shape[1] - len(guards)
        truth = np.abs(notes[:, own:]) > simulator.NONE
        return Watched(Steps(episode, step, before, run < self.episodes, guards, truth), run, notes[:, :own])

    def some_trials(self, steps: int, horizon: int | None = None, among: np.ndarray | bool = True) -> np.ndarray:
        """[trial]: the step to run it until, or 0, so that a random few have about so many steps in all."""
        first = self.trials["step"]
        until = self.lengths if horizon is None else np.minimum(self.lengths, first + horizon + 1)
        until, order = np.where(among, until, first), np.random.default_rng(0).permutation(len(until))
        return until * np.isin(np.arange(len(until)), order[(until - first)[order].cumsum() <= steps])

    def _make_room(self, state_size: int) -> None:
        """The simulator checks no bounds, and the search makes up variables and keys as it goes."""
        registers = self.compiler.register(f"var{len(self.printer.variables.all)}")
        if registers > len(self.work.registers):
            self.work = self.work._replace(registers=np.zeros(registers, int))
        if (places := self.experiments.rows + len(self.compiler.keys)) > len(self.work.newest):
            self.work = self.work._replace(newest=np.full(places, -1))
        if state_size > self.work.states.shape[-1]:
            self.work = self.work._replace(states=np.zeros((*self.work.states.shape[:2], state_size), int))

    def _cases(self) -> Cases:
        experiments, written = self.experiments, list[tuple[int, int]]()

        def register(kind: str, head: int) -> int:
            return self.compiler.register(f"{'writer' if kind == WRITE else 'reader'}{head}")

        def listed(writes: Writes) -> int:
            written.extend([*((step, register(WRITE, head)) for step, head in writes), (-1, -1)])
            return len(written) - len(writes) - 1

        def record(trial: Trial) -> tuple[int, ...]:
            change = (
                trial.episode,
                trial.step,
                register(trial.kind, trial.head),
                trial.by,
                trial.donor,
                trial.donor_step,
            )
            return KINDS.index(trial.kind), *change, listed(trial.written), listed(trial.donor_written)

        rows = [record(experiments.trials[number]) for number in self.numbers]
        trials = np.array(rows, simulator.TRIAL)
        output, reads, writes = (
            np.concatenate([intact, changed[self.numbers]])
            for intact, changed in zip(experiments.intact, experiments.changed, strict=True)
        )
        return Cases(
            np.append(0, experiments.lengths.cumsum()),
            np.searchsorted(trials["episode"], np.arange(self.episodes + 1)),
            _step_kinds(experiments),
            self.compiler.codes.of_bits(output > 0.5) if experiments.gives_bits else output[..., 0].astype(float),
            np.concatenate([reads, writes], -1),
            trials,
            np.array(written, int).reshape(-1, 2),
            int(experiments.rows),
            experiments.gives_bits,
        )

    def _work(self) -> Work:
        compiler, steps = self.compiler, self.experiments.scored.shape[1]
        logs = np.zeros((self.episodes + 1, steps * (compiler.heads - compiler.readers) + 1), simulator.WRITE)
        cells = np.full((2 + logs.size, len(compiler.blends)), simulator.EMPTY)
        cells[simulator.UNKNOWN_CELL] = simulator.UNKNOWN
        return Work(
            np.zeros(0, int),
            np.zeros(simulator.TOP + 1),
            cells,
            logs,
            np.zeros(0, int),
            np.zeros((self.episodes, steps + 1, 0), int),
            np.zeros(self.episodes, int),
            np.zeros(self.cases.output.shape),
            np.zeros(self.later.shape, np.uint8),
            np.zeros(1, int),
        )


def is_value(said: np.ndarray) -> np.ndarray:
    """Whether answers from the simulator say something."""
    return (said == 0) | (np.abs(said) > simulator.NONE)


def _step_kinds(experiments: Experiments) -> np.ndarray:
    """The search cannot see the phases. Steps differ in kind if their flags do, or the flags that the network gives."""
    flags = [experiments.input[..., experiments.inputs.get("data", 0) :] == 1, experiments.shown[..., None]]
    flags.append(experiments.intact.output[..., experiments.outputs.get("data", 0) :] > 0.5)
    kind = np.unique(np.concatenate(flags, -1)[experiments.scored], axis=0, return_inverse=True)[1]
    sizes = np.bincount(kind)
    is_common = sizes >= min(len(experiments.lengths) // 4, int(sizes.max()))
    kinds = np.full(experiments.scored.shape, -1)
    kinds[experiments.scored] = (is_common.cumsum() - 1)[np.where(is_common[kind], kind, sizes.argmax())]
    return kinds
