"""First drafts. The network's heads are replayed over a program's memory, so each rule can be fitted on its own.

Where a head went is the label of every step. Intact runs cannot tell "stay" from "find the first cell", but the steps
that follow an intervention can.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ntm_probe.programs.drafts import ANSWER, FREE, MOVE_READER, MOVE_WRITER, STORE, Draft, Part
from ntm_probe.programs.experiments import BLURRED, CELL
from ntm_probe.programs.language import BUILT_IN, EMPTY_CELL, UNKNOWN_CELL, Cell, Head, Memory
from ntm_probe.programs.trees import Branch, Evidence, Rule
from ntm_probe.programs.variables import Steps, Variables
from ntm_probe.programs.vocabulary import ALLOCATE, BLUR, FOLLOW, FOLLOW_BACK, MARK, OFFSETS, STAY, function_of, shifted

INTACT_STEPS, TRIAL_STEPS, HORIZON = 3000, 3000, 4  # Replayed in all, and after each intervention.
BLURRED_WEIGHT = 0.2  # Where a head is blurred, it matters less what the program does.
UNREAD_WEIGHT = 0.05  # And so it does where a write is never read.
IDLE = 0.2  # What a write gains where no answer is at stake.
ANY_ROW = 0.7  # Any new row fits `allocate`, so an action that names the row is better evidence.
PRICES = (0.015, 0.004, 0.0015)  # The share of the steps that a unit of cost must put right.


class Replayed(NamedTuple):
    """One step."""

    episode: int
    step: int
    before: int
    is_intact: bool
    rows: list[int]  # Of the readers and then the writer, after the step,
    last_rows: list[int]  # and before it.
    guards: tuple[bool, ...]
    found: list[tuple[int | None, ...]]  # Where each search would lead a reader, and the writer.
    last: list[Cell]  # What each reader read at the step before,
    linked: list[tuple[int, int]]  # and the rows that were written just after that one, and just before.


class Replay:
    """The experiments, seen through some of the network's read heads and one write head."""

    def __init__(self, variables: Variables, readers: Sequence[int], writer: int, erases: bool) -> None:
        """With `erases`, a write with no data still wipes its cell. Otherwise it only adds marks."""
        self.variables, self.vocabulary, self.experiments = (
            variables,
            variables.vocabulary,
            variables.vocabulary.experiments,
        )
        self.readers, self.writer, self.erases = list(readers), writer, erases
        self.parts = [*(Part(MOVE_READER, reader) for reader in readers), Part(MOVE_WRITER, writer)]
        vocabulary, lasts = self.vocabulary, [f"last{reader}" for reader in readers]

        rows = self.experiments.intact.writes[..., writer]
        moves = (np.diff(rows) % self.experiments.rows)[self.experiments.shown[:, 1:] & (rows[:, 1:] != BLURRED)]
        self.direction = -1 if (moves == self.experiments.rows - 1).sum() > (moves == 1).sum() else 1

        self.allocates = not self.experiments.stays_moved[writer]

        guards, count = dict(vocabulary.input_guards), variables.count_of(vocabulary.answering)
        self.searches: dict[str, float] = {}
        for last in lasts:
            guards |= vocabulary.cell_guards(last)
            self.searches |= vocabulary.searches(last, count)
            variables.add_states(last)
        self._arguments = ", ".join(["m", *lasts])
        self._ask = function_of((f"not not ({guard})" for guard in guards), self._arguments)
        self._search = function_of(
            (f"{one} or 1) and (HEAD.place" for one in self.searches), ", ".join(["m", "HEAD", count, *lasts])
        )
        self._fields = {"data": "m.data", **vocabulary.fields}
        self._values = function_of(self._fields.values())

        self.replayed: list[Replayed] = []
        self._replay_all()
        columns = list(zip(*self.replayed, strict=True))
        episode, step, before, is_intact = map(np.array, columns[:4])
        self.steps = Steps(episode, step, before, is_intact, guards, np.array(columns[6], bool))
        self.rows, self.last_rows = np.array(columns[4]), np.array(columns[5])
        self.found = np.nan_to_num(np.array(columns[7], float), nan=BLURRED).astype(int)
        marks = [f"{last}.{mark}" for last in lasts for mark in vocabulary.marks]
        variables.add_countdowns(self.steps, [*marks, *vocabulary.events.values()])
        self.guards, self.truth = variables.with_guards(self.steps)
        self.evidence = {part: self._moves(head) for head, part in enumerate(self.parts)}

    def drafts(self) -> Iterator[Draft]:
        """For each fit of the heads, from coarse to fine, a draft with each way to store and to answer."""
        stores, events = list(self._stores()), list(self.vocabulary.events.values())
        plain: list[tuple[Rule, Rule]] = [
            (Branch(self.vocabulary.has_data, "HEAD.put(m.data, MARKS)", ""), answer) for _, answer in stores
        ]
        fits = [({part: self.evidence[part].usual_actions(events) for part in self.parts}, plain)]
        for price in PRICES:
            fits.append(({part: self.evidence[part].fit(price * len(self.rows)) for part in self.parts}, stores))
        for moves, ways in fits:
            for store, answer in ways:
                rules = {**moves, **self._freeing(), Part(STORE, self.writer): store, Part(ANSWER): answer}
                yield Draft(rules, self._starts(moves), self.experiments.writes_first, self.direction)

    def _freeing(self) -> dict[Part, Rule]:
        """If rows are allocated, a rule that frees each one at the kind of step that answers."""
        freeing = Branch(self.vocabulary.answering, f"reader{self.readers[0]}.free()", "")
        return {Part(FREE): freeing} if self.allocates else {}

    def _replay_all(self) -> None:
        experiments, unplaced = self.experiments, [BLURRED] * len(self.parts)
        count = max(int(np.searchsorted(experiments.lengths.cumsum(), INTACT_STEPS)), 8)
        intact, changed = self._rows_of(experiments.intact), self._rows_of(experiments.changed)
        first_step, memories = {}, {}
        for episode, length in enumerate(experiments.lengths.tolist()):
            first_step[episode], rows = len(self.replayed), [unplaced, *intact[episode, :length].tolist()]
            memories[episode] = self._replay(episode, 0, rows, {}, self._read({}, unplaced), -1, episode < count)

        budget = len(self.replayed) + TRIAL_STEPS
        for number in np.random.default_rng(0).permutation(len(experiments.trials)).tolist():
            trial = experiments.trials[number]
            episode, step = trial.episode, trial.step
            if episode >= count or len(self.replayed) > budget:
                continue
            rows = changed[number, step : min(step + HORIZON + 1, experiments.lengths[episode])].tolist()
            earlier = memories[episode][step - 1] if step else {}
            cells = dict(earlier)
            self._write(cells, rows[0][-1], self.experiments.steps(experiments.inputs)[episode][step])
            last = self._read(cells if experiments.writes_first else earlier, rows[0])
            if trial.kind == CELL:
                row = trial.row * self.direction % experiments.rows
                cells[row] = memories[trial.donor][trial.donor_step].get(row, EMPTY_CELL)
            self._replay(episode, step + 1, rows, cells, last, first_step[episode] + step, True)

    def _replay(
        self, episode: int, start: int, rows: list[list[int]], cells: dict, last: list[Cell], before: int, is_kept: bool
    ) -> list[dict]:
        """Replays from a step on, and returns the memory after each. `rows` begins with the step before."""
        memory, inputs = Memory(self.experiments.rows), self.experiments.steps(self.experiments.inputs)[episode]
        head, memories, answers = Head(memory, 0), [], self.experiments.scored[episode].cumsum().tolist()
        for step, (last_rows, now_rows) in enumerate(itertools.pairwise(rows), start):
            now, written = inputs[step], dict(cells)
            self._write(written, now_rows[-1], now)
            if is_kept:
                memory.cells = cells
                found = [self._search(now, head, answers[step], *last)] * 2
                if self.experiments.writes_first:
                    memory.cells = written
                    found[0] = self._search(now, head, answers[step], *last)
                asked = self._ask(now, *last)
                linked = [_neighbours(row, list(memory.cells)) for row in last_rows[:-1]]
                self.replayed.append(
                    Replayed(episode, step, before, start == 0, now_rows, last_rows, asked, found, last, linked)
                )
                before, last = len(self.replayed) - 1, self._read(memory.cells, now_rows)
            memories.append(cells := written)
        return memories

    def _read(self, cells: dict, rows: list[int]) -> list[Cell]:
        return [UNKNOWN_CELL if row == BLURRED else cells.get(row, EMPTY_CELL) for row in rows[:-1]]

    def _write(self, cells: dict, row: int, now: Any) -> None:
        if row != BLURRED:
            old = cells.pop(row, EMPTY_CELL)
            fields = {name: value for name, value in zip(self._fields, self._values(now), strict=True) if value}
            cells[row] = Cell(fields if now.data or self.erases else fields | vars(old))

    def _rows_of(self, behaviour: Any) -> np.ndarray:
        rows = np.concatenate([behaviour.reads[..., self.readers], behaviour.writes[..., [self.writer]]], -1)
        return np.where(rows == BLURRED, BLURRED, rows * self.direction % self.experiments.rows)

    def _moves(self, head: int) -> Evidence:
        """Which actions would have taken a head where it went."""
        row, size = self.rows[:, head], self.experiments.rows
        bases = {STAY: (0.0, self.last_rows[:, head])}
        is_writer = self.parts[head].job == MOVE_WRITER
        bases |= {one: (cost, self.found[:, int(is_writer), n]) for n, (one, cost) in enumerate(self.searches.items())}
        bases |= {f"HEAD.go_to(reader{other})": (0.8, self.rows[:, n]) for n, other in enumerate(self.readers[:head])}
        actions, fits = {BLUR: 0.5}, [row == BLURRED]
        if self.allocates and is_writer:
            actions[ALLOCATE] = 0.3
            fits.append(ANY_ROW * ((row != BLURRED) & (row != self.last_rows[:, head])))
        elif self.allocates:
            after, before = np.array([one.linked[head] for one in self.replayed]).T
            bases |= {FOLLOW: (0.3, after), FOLLOW_BACK: (0.4, before)}
        for (base, (cost, place)), by in itertools.product(bases.items(), (0,) if self.allocates else OFFSETS):
            fit = np.where(place == BLURRED, BLURRED, (place + by) % size) == row
            if base == STAY or (fit & (row != BLURRED)).mean() > PRICES[-1]:
                actions[shifted(base, by)] = cost + 0.3 * abs(by)
                fits.append(fit)
        for number, key in enumerate(self.vocabulary.table_keys()):
            actions[f"HEAD.look_up({key})"] = 1 + 0.1 * number
            fits.append(self._is_usual_row(key, row))
        weight = np.where(row == BLURRED, BLURRED_WEIGHT, 1) * (self.steps.step > 0)
        if is_writer:
            matters = self._is_read_later() | np.roll(self._is_read_later(), -1, 1) | self.experiments.shown
            weight *= np.where(matters[self.steps.episode, self.steps.step], 1, UNREAD_WEIGHT)
        return Evidence(
            self.guards, self.truth, actions, np.array(fits, np.float32).T * weight[:, None].astype(np.float32)
        )

    def _is_read_later(self) -> np.ndarray:
        """[episode, step]: a reader comes to the row that is written at this step."""
        rows = self._rows_of(self.experiments.intact)
        step = np.arange(rows.shape[1])
        is_later = (step[:, None] <= step) & (step < self.experiments.lengths[:, None, None])
        meet = (rows[:, :, None, -1:] == rows[:, None, :, :-1]).any(-1) & is_later
        return meet.any(-1) & (rows[..., -1] != BLURRED)

    def _is_usual_row(self, key: str, rows: np.ndarray) -> np.ndarray:
        """Whether the head is on the row that it is most often on when the key has this value."""
        inputs, key_of = self.experiments.steps(self.experiments.inputs), function_of([key])
        pairs = [
            (key_of(inputs[one.episode][one.step]), row) for one, row in zip(self.replayed, rows.tolist(), strict=True)
        ]
        usual = {value: row for (value, row), count in reversed(Counter(pairs).most_common()) if count > 3}
        if len(set(usual.values())) < len(usual) / 2:  # Rows that many keys share are no table.
            return np.zeros(len(rows), bool)
        return np.array([usual.get(value) == row != BLURRED for value, row in pairs])

    def _starts(self, rules: dict[Part, Rule]) -> dict[Part, int | None]:
        """Where each head must start, for its rule to take it to its usual row at step 0. The writer starts at 0."""
        if self.allocates:
            return {part: None if part.job == MOVE_READER else 0 for part in self.parts}
        first, size = np.flatnonzero(self.steps.step == 0), self.experiments.rows
        truth = dict(zip(self.guards, self.truth[first[0]], strict=True))
        rows = []
        for head, part in enumerate(self.parts):
            rule, row = rules[part], Counter(self.rows[first, head].tolist()).most_common(1)[0][0]
            while isinstance(rule, Branch):
                rule = rule.yes if truth[rule.guard] else rule.no
            moves = {shifted(STAY, by): by for by in OFFSETS}
            rows.append(None if row == BLURRED else row - moves.get(rule, 0))
        origin = rows[-1] or 0
        starts = [None if row is None else (row - origin + size // 2) % size - size // 2 for row in rows[:-1]]
        return dict(zip(self.parts, [*starts, 0], strict=True))

    def _stores(self) -> Iterator[tuple[Rule, Rule]]:
        """Rules for what is written, each with the answer that goes with it."""
        if not self.experiments.gives_bits and self.experiments.inputs.get("data") == 1:
            estimates = self.vocabulary.estimates(f"cell{self.readers[0]}")
            for tally in self.vocabulary.tallies():
                yield Branch("m.data", tally, ""), estimates[0] if "seen" in tally else estimates[-2]
            return
        options = []
        for head, cell in itertools.product(range(len(self.readers)), ("cell", "last")):
            credits = {
                transform: self._credit(head, cell, transform, 300) for transform in self.vocabulary.transforms()
            }
            transform = max(credits, key=lambda one: credits[one].max(1).sum())
            options.append((self._credit(head, cell, transform), transform.format(f"{cell}{self.readers[head]}.data")))
        writes = {
            f"HEAD.put({value}, MARKS)": 0.2 + 0.1 * n for n, value in enumerate(self.vocabulary.stored(self.readers))
        }
        is_read = self._is_read_later()[self.steps.episode, self.steps.step]
        has_data = self.experiments.shown[self.steps.episode, self.steps.step] & (self.rows[:, -1] != BLURRED)
        most = max(gains.max(1).sum() for gains, _ in options)
        for gains, answer in [option for option in options if option[0].max(1).sum() >= min(0.6 * most, most)]:
            # Where no answer is at stake, a cell that is read gets its marks, and one that is not gets only data.
            gains = np.column_stack([gains + IDLE * has_data[:, None], IDLE * is_read, IDLE * ~is_read])
            evidence = Evidence(
                self.guards, self.truth, writes | {MARK: 0.1, "": 0}, gains * self.steps.is_intact[:, None]
            )
            store = evidence.fit(PRICES[1] * self.steps.is_intact.sum())
            if self.erases:
                store = Branch(self.vocabulary.answering, "HEAD.put(MARKS)", store)
            yield store, answer

    def _credit(self, head: int, cell: str, transform: str, most: int | None = None) -> np.ndarray:
        """[step, value]: how many later answers it would give if that value were written, less those it would spoil."""
        experiments, inputs = self.experiments, self.experiments.steps(self.experiments.inputs)
        change = eval(f"lambda vector, m: {transform.format('vector')}", dict(BUILT_IN))
        stored = function_of(self.vocabulary.stored(self.readers), self._arguments)
        credit = np.zeros((len(self.replayed), len(self.vocabulary.stored(self.readers))), np.float32)
        answers = (experiments.intact.output[..., : experiments.outputs.get("data", 0)] > 0.5).astype(int)
        history: dict[int, list] = {}
        for number, one in enumerate(self.replayed[: int(self.steps.is_intact.sum())][:most]):
            now, history = inputs[one.episode][one.step], history if one.step else {}
            values = stored(now, *one.last)
            writes = history.setdefault(one.rows[-1], [])
            row = (one.rows if cell == "cell" else one.last_rows)[head]
            if experiments.writes_first and cell == "cell":
                writes.append((number, values))
            if experiments.scored[one.episode, one.step] and row != BLURRED:
                answer, is_stored = tuple(answers[one.episode, one.step].tolist()), False
                for written_at, written in history.get(row, []):
                    fits = np.array([bool(value) and change(value, now) == answer for value in written])
                    credit[written_at] += fits - 1 if is_stored else fits
                    is_stored |= bool(fits.any())
            if not (experiments.writes_first and cell == "cell"):
                writes.append((number, values))
        return credit


def _neighbours(row: int, order: list[Any]) -> tuple[int, int]:
    """The rows after this one and before it, in the order of the writes."""
    if row not in order:
        return BLURRED, BLURRED
    padded, at = [BLURRED, *order, BLURRED], order.index(row) + 1
    return padded[at + 1], padded[at - 1]
