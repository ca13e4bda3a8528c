"""Fits how the heads move. They are pinned to the network's rows, so each head's rule can be fitted on its own.

Where a head went is the label of every step. Intact runs cannot tell "stay" from "find the first cell", but the steps
that follow an intervention can.
"""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ntm_probe.programs.experiments import BLURRED
from ntm_probe.programs.search.drafts import ANSWER, FREE, MOVE_READER, MOVE_WRITER, STORE, Draft, Part
from ntm_probe.programs.search.runner import Runner
from ntm_probe.programs.search.trees import Branch, Evidence, Rule
from ntm_probe.programs.search.vocabulary import ALLOCATE, BLUR, ERASE, FOLLOW, FOLLOW_BACK, OFFSETS, PIN, STAY, shifted

TRIAL_STEPS, HORIZON = 8000, 16  # In all, and after each intervention.
BLURRED_WEIGHT = 0.2  # Where a head is blurred, it matters less what the program does.
UNREAD_WEIGHT = 0.05  # And so it does where a write is never read.
ANY_ROW = 0.7  # Any new row fits `allocate`, so an action that names the row is better evidence.
PRICES = (0.015, 0.004, 0.0015)  # The share of the steps that a unit of cost must put right.


class MoveFitter:
    def __init__(self, runner: Runner, pinned: Draft) -> None:
        """`pinned` says what is stored, and so where each way to find a cell would lead."""
        self.runner, self.experiments, self.pinned = runner, runner.experiments, pinned
        self.variables, self.vocabulary = runner.printer.variables, runner.printer.vocabulary
        self.readers, writers = pinned.heads(MOVE_READER), runner.printer.layout(pinned).writers
        self.parts = [Part(MOVE_READER, head) for head in self.readers] + [Part(MOVE_WRITER, head) for head in writers]
        self.main_writer = Part(MOVE_WRITER, writers[0])
        self.allocates = not self.vocabulary.counts_rows

        rows = self.experiments.intact.writes[..., writers[0]]
        moves = (np.diff(rows) % self.experiments.rows)[self.experiments.shown[:, 1:] & (rows[:, 1:] != BLURRED)]
        self.direction = -1 if (moves == self.experiments.rows - 1).sum() > (moves == 1).sum() else 1

        guards, until = dict(self.vocabulary.input_guards), runner.some_trials(TRIAL_STEPS, HORIZON, self._is_stirred())
        for reader in self.readers:
            guards |= self.vocabulary.cell_guards(f"last{reader}")
        self.steps, self.run, _ = runner.watch(pinned, guards, until)
        self.variables.add_countdowns(self.steps, [guard for guard in guards if "last" in guard])
        self.variables.add_countdowns(self.steps, list(self.vocabulary.events.values()))
        self.guards, self.truth = self.variables.with_guards(self.steps)
        self.evidence = {part: self._evidence(part, until) for part in self.parts}

    def drafts(self) -> Iterator[Draft]:
        """Each fit of the readers with each of the writers. The coarsest asks only which kind of step it is."""
        events = list(self.vocabulary.events.values())
        fits = [{part: self.evidence[part].usual_actions(events) for part in self.parts}]
        fits += [{part: self.evidence[part].fit(price * len(self.run)) for part in self.parts} for price in PRICES]
        self.runner.steps_run += len(PRICES) * sum(one.fitting_steps for one in self.evidence.values())

        used = {part.head_name for part in self.parts}
        rules = {part: rule for part, rule in self.pinned.rules.items() if part.head_name in used or part.job == ANSWER}
        if self.allocates:
            rules[Part(FREE)] = Branch(self.vocabulary.answering, f"reader{self.readers[0]}.free()", "")
        for reading, writing in itertools.product(fits, fits):
            moves = {part: (reading if part.job == MOVE_READER else writing)[part] for part in self.parts}
            yield (draft := Draft(rules | moves, self._starts(moves), self.experiments.writes_first, self.direction))
            if reading is writing is fits[0]:
                yield from self._taking_out(draft)

    def _taking_out(self, draft: Draft) -> Iterator[Draft]:
        """Drafts that find the most extreme number, and wipe it so as to find the next.

        A network wipes faintly, or with two heads by turns. So under its own writes this never seems to fit.
        """
        answering, reader = self.vocabulary.answering, self.runner.printer.layout(draft).readers[0]
        for find, writer in itertools.product(self.vocabulary.extremes(), draft.heads(STORE)):
            move, store = Part(MOVE_WRITER, writer), Part(STORE, writer)
            wiping = {
                move: Branch(answering, find, draft.rules[move]),
                store: Branch(answering, ERASE, draft.rules[store]),
            }
            yield draft._replace(rules={**draft.rules, **wiping, Part(MOVE_READER, reader): find})

    def _is_stirred(self) -> np.ndarray:
        """[trial]: some head later leaves its intact path. The other trials only repeat the intact runs."""
        rows, trials = self.runner.cases.head_rows, self.runner.trials
        step = np.arange(rows.shape[1])
        is_later = (trials["step"][:, None] < step) & (step < self.runner.lengths[:, None])
        return ((rows[self.runner.episodes :] != rows[trials["episode"]]).any(-1) & is_later).any(1)

    def _ways(self, part: Part) -> dict[str, float]:
        """Each way to reach a cell, with its cost. A move by a few rows may follow."""
        ways, count = {STAY: 0.0} | self.variables.searches(), self.variables.count_of(self.vocabulary.answering)
        for reader in self.readers:
            ways |= self.vocabulary.searches(f"last{reader}", count)
            if part.job == MOVE_WRITER:
                ways[f"HEAD.find(data=last{reader}.data)"] = 1.3
        return ways | ({FOLLOW: 0.3, FOLLOW_BACK: 0.4} if self.allocates and part.job == MOVE_READER else {})

    def _evidence(self, part: Part, until: np.ndarray) -> Evidence:
        """Which actions would have taken a head where it went. A spare head tries each of them first."""
        ways, size = self._ways(part), self.experiments.rows
        trying = "\n".join(f"probe.go_to(HEAD)\n{way.replace('HEAD', 'probe')}\nnote(probe)" for way in ways)
        asking = {f"{part.head_name}.cell.written": 0.0}  # A head that nothing asks about would be left out.
        places = self.runner.watch(self.pinned.with_rule(part, f"{trying}\n{PIN}"), asking, until).notes.astype(int)
        row = self._rows(part)[self.run, self.steps.step]

        actions, fits = {BLUR: 0.5}, [row == BLURRED]
        if self.allocates and part.job == MOVE_WRITER:
            actions[ALLOCATE] = 0.3
            fits.append(ANY_ROW * ((row != BLURRED) & (row != places[:, 0])))
        for ((way, cost), place), by in itertools.product(
            zip(ways.items(), places.T, strict=True), (0,) if self.allocates else OFFSETS
        ):
            fit = np.where(place == BLURRED, BLURRED, (place + by * self.direction) % size) == row
            if way == STAY or (fit & (row != BLURRED)).mean() > PRICES[-1]:
                actions[shifted(way, by)] = cost + 0.3 * abs(by)
                fits.append(fit)
        for number, key in enumerate(self.vocabulary.table_keys()):
            actions[f"HEAD.look_up({key})"] = 1 + 0.1 * number
            fits.append(self._table_fit(key, row))

        is_first = np.append(True, np.diff(self.run) != 0)  # There the head's row is not its own doing.
        weight = np.where(row == BLURRED, BLURRED_WEIGHT, 1) * ~is_first
        if part.job == MOVE_WRITER:
            is_read = self._is_read_later(part)
            matters = is_read | np.roll(is_read, -1, 1) | self.experiments.shown
            weight *= np.where(matters[self.steps.episode, self.steps.step], 1, UNREAD_WEIGHT)
        gains = np.array(fits, np.float32).T * weight[:, None].astype(np.float32)
        return Evidence(self.guards, self.truth, actions, gains)

    def _rows(self, part: Part) -> np.ndarray:
        """[run, step]: the network's."""
        return self.runner.cases.head_rows[..., part.head + self.runner.compiler.readers * (part.job == MOVE_WRITER)]

    def _is_read_later(self, writer: Part) -> np.ndarray:
        """[episode, step]: a reader comes to the row that is written at this step."""
        rows, reads = self.experiments.intact.writes[..., writer.head], self.experiments.intact.reads[..., self.readers]
        step = np.arange(rows.shape[1])
        is_later = (step[:, None] <= step) & (step < self.experiments.lengths[:, None, None])
        return ((rows[..., None, None] == reads[:, None]).any(-1) & is_later).any(-1) & (rows != BLURRED)

    def _table_fit(self, key: str, rows: np.ndarray) -> np.ndarray:
        """Whether the head is on the row that it is most often on for this key. Less, if other keys share that row."""
        keys = self.runner.compiler.key_places(key)[self.runner.cases.begins[self.steps.episode] + self.steps.step]
        times = np.zeros((keys.max() + 1, self.experiments.rows + 1))  # The last column is for a blurred head.
        np.add.at(times, (keys, rows), 1)
        is_usual = (times.argmax(1)[keys] == rows) & (times[keys, rows] > 3) & (rows != BLURRED)
        return is_usual * np.sqrt(times[keys, rows] / times.sum(0)[rows])

    def _starts(self, rules: dict[Part, Rule]) -> dict[Part, int | None]:
        """Where each head must start, for its rule to take it to its usual row at step 0. One writer starts at 0."""
        if self.allocates:
            return {part: None if part.job == MOVE_READER else 0 for part in self.parts}
        truth, size = dict(zip(self.guards, self.truth[0], strict=True)), self.experiments.rows
        rows, moves = {}, {shifted(STAY, by): by for by in OFFSETS}
        for part in self.parts:
            rule, row = rules[part], Counter(self._rows(part)[: self.runner.episodes, 0].tolist()).most_common(1)[0][0]
            while isinstance(rule, Branch):
                rule = rule.yes if truth[rule.guard] else rule.no
            rows[part] = None if row == BLURRED else row * self.direction - moves.get(rule, 0)
        origin = rows[self.main_writer] or 0
        starts = {
            part: row if row is None else (row - origin + size // 2) % size - size // 2 for part, row in rows.items()
        }
        return starts | {self.main_writer: 0}
