"""A compiled stack machine that runs drafts, since the search tries thousands and Python would be too slow.

It restates `language.py` and the check's counting, and is tested against them. It only guides the search: every score
that a user sees comes from the interpreter.

Every value is a float. A cell is a row of `Work.cells`, and never changes. A memory is a log of writes.
It is all in one file because Numba's disk cache overlooks a change in another.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numba import njit

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}  # It allocates nothing, so it counts no references.
NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper = njit(**OPTIONS, **NO_WRAPPERS)
as_int: Any = np.int64  # Numba compiles a function once more for each other type of number, and for each literal.

EMPTY, NONE, UNKNOWN = 1e-300, 2e-300, math.nan  # The first two are 0 in a sum, and yet equal only to themselves.
VECTOR = 2**51  # A vector's code is this, plus the exclusive or of a random number for each bit that is on.
EMPTY_CELL, UNKNOWN_CELL = 0, 1
WRITTEN, DATA = 0, 1  # The fields that every cell has.
LOST, ANY_FREE_ROW = -1, -2  # Places. The rows come next, and after them a place for each key.
ALLOCATED = 1 << 24  # Is added to a row that was handed out as free.
ROW = ALLOCATED - 1  # Takes that off again.
NEVER = 1 << 30

PLACE, MOVES, CELL, LAST = range(HEAD_SIZE := 4)  # A head's registers. An instruction names a head by its first.
MARK, NUMBER, OTHER = range(3)  # How a field's values blend.
READ_TRIAL, WRITE_TRIAL, CELL_TRIAL = range(3)
TOP = 15  # The stack's last index.
COUNTS = 6  # As the check has them.

Op = IntEnum(  # type: ignore[misc]
    "Op",
    "INPUT LOAD STORE FIELD UNDER JUMP JUMP_UNLESS AND NOT EQUAL GREATER IS_UNKNOWN PLUS MINUS TIMES OVER MODULO XOR "
    "AGREED MAP BEGIN_WRITE BLEND END_WRITE FREE NOTE RETURN GIVE_UP PIN "
    "MOVE GO FIND FIND_NEWEST FIND_LARGEST FIND_SMALLEST ALLOCATE FOLLOW",
)

INSTRUCTION = np.dtype([(name, np.uint32) for name in ("op", "a", "b")], align=True)
WRITE = np.dtype([(name, np.int32) for name in ("step", "head", "place", "cell", "freed_at")], align=True)
TRIAL = np.dtype(
    [(name, np.int32) for name in ("kind", "episode", "step", "head", "by", "donor", "donor_step")]
    + [("written", np.int32), ("donor_written", np.int32)],  # Where their lists begin in `Cases.written`.
    align=True,
)


class Code(NamedTuple):
    instructions: np.ndarray
    live: np.ndarray  # The registers that it uses,
    start: np.ndarray  # and their first values.
    fields: np.ndarray  # That it uses.
    direction: int
    counts_rows: bool  # Its writers are heads that go on from where they are moved to.
    columns: np.ndarray  # [column, step of all episodes]: whatever depends on the input alone.
    maps: np.ndarray  # [map, vector]: the first has the codes of all the vectors in order, the rest a function of each.


class Cases(NamedTuple):
    """The experiments. The runs are all the episodes, and then all the trials, in the order of their episodes."""

    begins: np.ndarray  # [episode + 1]: its first step, of all,
    first_trial: np.ndarray  # [episode + 1]: and its first trial.
    step_kind: np.ndarray  # [episode, step], or −1 if it is not scored.
    output: np.ndarray  # [run, step]: the network's, as a vector's code or a probability.
    head_rows: np.ndarray  # [run, step, head]: the network's.
    trials: np.ndarray
    written: np.ndarray  # [write, (step, head)]: lists, each of which ends with a step of −1.
    rows: int
    gives_bits: bool


class Work(NamedTuple):
    registers: np.ndarray
    stack: np.ndarray
    cells: np.ndarray  # [cell, field]
    logs: np.ndarray  # [episode + 1, write]. The last is the current trial's.
    newest: np.ndarray  # [place]: its latest write in the log, or −1.
    states: np.ndarray  # [episode, step + 1, live register + 1]: before each step. The last is the log's length.
    ends: np.ndarray  # [episode]: the step at which it gave up, or its length; −1 until it has been run.
    said: np.ndarray  # [run, step]
    counted: np.ndarray  # [trial, step]: a bit for each of the counts.
    clock: np.ndarray  # [1]: the instructions so far, with more for those that look through the memory.


class Plan(NamedTuple):
    """What to run, and when to stop."""

    episodes: np.ndarray  # In order. Each is run with its trials.
    until: np.ndarray  # [trial]: it is run up to this step.
    weight: np.ndarray  # [trial]
    worth: np.ndarray  # [tally]
    to_beat: np.ndarray  # [episode]: the worth of the best draft's tallies.
    head_start: float  # In each episode.
    doubt: float  # The standard deviations by which a draft must fall behind to be dropped.
    notes: np.ndarray  # [row, note], for a draft that takes notes.
    note_row: np.ndarray  # [run]: the row that its step 0 has, or would have.


@helper
def _is_true(value: float) -> bool:
    return abs(value) > NONE


@helper
def _is_value(value: float) -> bool:
    return value == 0 or abs(value) > NONE


@helper
def _blend(old: float, new: float, how: int) -> float:
    if old == EMPTY or new == EMPTY:
        return new if old == EMPTY else old
    if how == MARK:
        return new if _is_true(new) else old
    if how == NUMBER:
        return old + new
    return old if old == new else UNKNOWN


@helper
def _under(place: int, log: np.ndarray, newest: np.ndarray) -> int:
    if place == LOST:
        return UNKNOWN_CELL
    write = newest[place & ROW]
    return EMPTY_CELL if write < 0 else log[write].cell


@helper
def _shifted(place: int, by: int, rows: int) -> int:
    if not 0 <= place < rows:
        return LOST
    return place + by if 0 <= place + by < rows else (place + by) % rows


@helper
def _free_row(log: np.ndarray, newest: np.ndarray, rows: int) -> int:
    for row in range(rows):
        if newest[row] < 0 or log[newest[row]].freed_at != NEVER:
            return row + ALLOCATED
    return LOST


@helper
def _find(log: np.ndarray, newest: np.ndarray, values: np.ndarray, wanted: float, first: int, end: int) -> int:
    for write in range(first, end, 1 if first < end else -1):
        if values[log[write].cell] == wanted and newest[log[write].place & ROW] == write:
            return log[write].place
    return LOST


@helper
def _by_rank(log: np.ndarray, newest: np.ndarray, values: np.ndarray, sign: int, bound: float, rank: int) -> int:
    place = LOST
    for _ in range(min(rank, len(log) + 1)):
        place, largest = LOST, -math.inf
        for write in range(len(log)):
            value = values[log[write].cell]
            if value != EMPTY and largest < sign * value < bound and newest[log[write].place & ROW] == write:
                place, largest = log[write].place, sign * value
        bound = largest
    return place


@helper
def _linked(log: np.ndarray, newest: np.ndarray, place: int, way: int) -> int:
    own = -1 if place == LOST else newest[place & ROW]
    if own < 0 or not 0 <= own + way < len(log) or newest[log[own + way].place & ROW] != own + way:
        return LOST
    return log[own + way].place


@helper
def _index_of(ordered: np.ndarray, value: float) -> int:
    low, high = 0, len(ordered) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@helper
def _displaced(place: int, by: int, to: int, log: np.ndarray, newest: np.ndarray, rows: int) -> int:
    if by and place < ALLOCATED:
        return _shifted(place, by, rows)
    return _free_row(log, newest, rows) if to == ANY_FREE_ROW else to


@helper
def _execute(
    code: Code, cases: Cases, work: Work, plan: Plan, run: int, episode: int, first: int, until: int,
    head: int, by: int, to: int, swapped_in: int,
) -> int:  # fmt: skip
    """Runs some steps, and returns the one at which it gave up, or `until`.

    At the first step it moves `head`, `by` some rows or `to` a place; or it puts the cell `swapped_in` there.
    """
    registers, stack, cells, newest, live = work.registers, work.stack, work.cells, work.newest, code.live
    is_intact, rows, instructions, columns = run == episode, cases.rows, code.instructions, code.columns
    slot = episode if is_intact else len(work.logs) - 1
    log, first_cell, states = work.logs[slot], 2 + slot * work.logs.shape[1], work.states[episode]

    for index in range(len(live)):
        registers[live[index]] = code.start[index] if is_intact else states[first, index]
    writes = 0 if is_intact else states[first, len(live)]
    for write in range(writes):
        log[write] = work.logs[episode, write]
        if log[write].freed_at >= first:
            log[write].freed_at = NEVER
        newest[log[write].place & ROW] = write

    last_move = -1
    for index in range(len(live)):
        if head >= 0 and live[index] == head + MOVES:
            last_move = states[first + 1, index]
            if last_move == registers[head + MOVES]:
                registers[head] = _displaced(registers[head], by, to, log, newest, rows)

    step, gave_up, is_adding, ticks = first, False, False, 40 + 2 * writes
    while True:
        if is_intact:
            for index in range(len(live)):
                states[step, index] = registers[live[index]]
            states[step, len(live)] = writes
        if step == until:
            break
        now, at, depth, top, note = cases.begins[episode] + step, 0, 0, 0.0, 0
        while True:  # The top of the stack is kept in `top`.
            instruction = instructions[np.uint32(at)]  # Unsigned, so that Numba need not allow for a negative index.
            op, a, b = instruction.op, as_int(instruction.a), as_int(instruction.b)
            at, ticks = at + 1, ticks + 1
            if op == Op.INPUT:
                stack[depth & TOP], top, depth = top, columns[a, now], depth + 1
            elif op == Op.LOAD:
                stack[depth & TOP], top, depth = top, float(registers[a]), depth + 1
            elif op == Op.UNDER:
                stack[depth & TOP], top, depth = top, float(_under(registers[a], log, newest)), depth + 1
            elif op == Op.FIELD:
                top = cells[int(top), a]
            elif op == Op.JUMP:
                at += a
            elif op == Op.NOT:
                top = 0.0 if _is_true(top) else 1.0
            elif op == Op.IS_UNKNOWN:
                top = 0.0 if top == top else 1.0
            elif op == Op.MAP:
                top = code.maps[a, _index_of(code.maps[0], top)] if _is_true(top) else UNKNOWN
            elif op == Op.AND:
                if _is_true(top):
                    top, depth = stack[depth - 1 & TOP], depth - 1
                else:
                    at += a
            elif op == Op.BEGIN_WRITE:
                is_adding = b == 1
                old = _under(registers[a], log, newest) if is_adding else EMPTY_CELL
                for field in code.fields:
                    cells[first_cell + writes, field] = cells[old, field]
                cells[first_cell + writes, WRITTEN] = 1.0
            elif op == Op.END_WRITE:
                place = registers[a]
                if place != LOST and not (is_adding and _under(place, log, newest) == UNKNOWN_CELL):
                    entry = log[writes]
                    entry.step, entry.head, entry.place = step, a, place
                    entry.cell, entry.freed_at = first_cell + writes, NEVER
                    newest[place & ROW] = writes
                    writes += 1
            elif op == Op.FREE:
                freed = -1 if registers[a] == LOST else newest[registers[a] & ROW]
                if freed >= 0:
                    log[freed].freed_at = min(log[freed].freed_at, step)
            elif op == Op.PIN:
                registers[a] = cases.head_rows[run, step, a // HEAD_SIZE]
            elif op == Op.RETURN or op == Op.GIVE_UP:
                gave_up = op == Op.GIVE_UP
                break
            else:  # The rest take a value off the stack.
                value, top, depth = top, stack[depth - 1 & TOP], depth - 1
                if op == Op.JUMP_UNLESS:
                    at += 0 if _is_true(value) else a
                elif op == Op.STORE:
                    registers[a] = int(value)
                elif op == Op.BLEND:
                    if a == DATA and value == NONE:
                        value = UNKNOWN if is_adding else EMPTY
                    cells[first_cell + writes, a] = _blend(cells[first_cell + writes, a], value, b)
                elif op == Op.NOTE:
                    plan.notes[plan.note_row[run] + step, note] = value
                    note += 1
                elif op == Op.EQUAL:
                    top = 1.0 if top == value else 0.0
                elif op == Op.GREATER:
                    top = 1.0 if top > value else 0.0
                elif op == Op.PLUS:
                    top += value
                elif op == Op.MINUS:
                    top -= value
                elif op == Op.TIMES:
                    top *= value
                elif op == Op.OVER:
                    top /= value
                elif op == Op.MODULO:
                    top %= value
                elif op == Op.AGREED:
                    top = top if top == value else UNKNOWN
                elif op == Op.XOR:
                    top = float(int(top) ^ int(value) | VECTOR) if _is_true(top) and _is_true(value) else UNKNOWN
                else:  # The rest move head `a`.
                    if op == Op.MOVE:
                        place = _shifted(registers[a], int(value), rows)
                    elif op == Op.GO:
                        place = int(value)
                    elif op == Op.FIND:
                        place = _find(log, newest, cells[:, b], value, 0, writes)
                    elif op == Op.FIND_NEWEST:
                        place = _find(log, newest, cells[:, b], value, writes - 1, -1)
                    elif op == Op.ALLOCATE:
                        place = _free_row(log, newest, rows)
                    elif op == Op.FOLLOW:
                        place = _linked(log[:writes], newest, registers[a], int(value))
                    else:
                        sign = 1 if op == Op.FIND_LARGEST else -1
                        place = _by_rank(log[:writes], newest, cells[:, b], sign, sign * top, int(value))
                        top, depth = stack[depth - 1 & TOP], depth - 1
                        ticks += writes * min(int(value), writes) // 2
                    ticks += writes // 4 * (op > Op.GO)
                    registers[a + MOVES] += 1
                    if a == head and step == first and registers[a + MOVES] == last_move:
                        place = _displaced(place, by, to, log, newest, rows)
                    registers[a] = place
        if gave_up:
            break
        work.said[run, step] = top
        if step == first and swapped_in >= 0:
            log[newest[to & ROW]].cell = swapped_in
        step += 1

    for later in range(step, until):
        work.said[run, later] = UNKNOWN
    for write in range(writes):
        newest[log[write].place & ROW] = -1
    work.clock[0] += ticks
    return step


@helper
def _run_intact(code: Code, cases: Cases, work: Work, plan: Plan, episode: int) -> None:
    if work.ends[episode] < 0:
        length, none = cases.begins[episode + 1] - cases.begins[episode], as_int(-1)
        start = as_int(0)
        work.ends[episode] = _execute(code, cases, work, plan, episode, episode, start, length, none, start, none, none)


@helper
def _latest_write(log: np.ndarray, written: np.ndarray, index: int) -> int:
    """The place of the latest of a list of writes that the draft makes at all."""
    write = len(log) - 1
    while written[index, 0] >= 0:
        while write >= 0 and log[write].step > written[index, 0]:
            write -= 1
        for earlier in range(write, -1, -1):
            if log[earlier].step < written[index, 0]:
                break
            if log[earlier].head == written[index, 1]:
                return log[earlier].place
        index += 1
    return LOST


@helper
def _run_trial(code: Code, cases: Cases, work: Work, plan: Plan, number: int) -> int:
    """Returns the run that has its answers. That is the intact one if the draft has no such head or cell."""
    trial, length_at = cases.trials[number], len(code.live)
    episode, step, donor = as_int(trial.episode), as_int(trial.step), as_int(trial.donor)
    if step >= work.ends[episode]:
        return episode
    log = work.logs[episode, : work.states[episode, step + 1, length_at]]
    to, head, swapped_in = _latest_write(log, cases.written, trial.written), -1, -1
    if trial.kind != CELL_TRIAL:
        for register in code.live:
            head = register if register == trial.head else head
        if trial.by and (code.counts_rows or to == LOST):
            to = LOST if code.counts_rows else ANY_FREE_ROW
    elif to != LOST:
        _run_intact(code, cases, work, plan, donor)
        log = work.logs[donor, : work.states[donor, min(trial.donor_step + 1, work.ends[donor]), length_at]]
        source, swapped_in = _latest_write(log, cases.written, trial.donor_written), UNKNOWN_CELL
        for write in range(len(log)):
            if source != LOST and log[write].place & ROW == source & ROW:
                swapped_in = log[write].cell
    if head < 0 and swapped_in < 0 and not len(plan.notes):
        return episode
    run, by = len(work.ends) + number, trial.by * code.direction
    _execute(code, cases, work, plan, run, episode, step, plan.until[number], head, by, to, swapped_in)
    return run


@helper
def _counted(said: float, said_before: float, did: float, did_before: float, gives_bits: bool) -> int:
    """A bit for each count that one output adds to: later, covered, moving, moved, staying and stayed."""
    if not _is_value(said) or not _is_value(said_before):
        return 0b11 if _is_value(said) else 0b1
    if abs(said - said_before) <= 0.1:
        return 0b110011 if abs(did - did_before) <= 0.1 else 0b10011
    if gives_bits:
        return 0b1111 if did != did_before and did == said else 0b111
    return 0b1111 if (did - did_before if said > said_before else did_before - did) > 0.1 else 0b111


def _entry(function: Callable[..., bool]) -> Callable[..., bool]:
    """Compiles it once for all processes, or in each if there is nowhere to keep the result."""
    try:
        return njit(cache=True, **OPTIONS)(function)
    except RuntimeError:
        return njit(**OPTIONS)(function)


@_entry
def simulate(code: Code, cases: Cases, work: Work, plan: Plan, tallies: np.ndarray) -> bool:
    """Adds to `tallies` [episode, tally] the counts of each kind of trial, and the wrong outputs at each kind of step.

    Returns whether it came to the end without falling behind.
    """
    episodes, lead, spread = len(work.ends), 0.0, 0.0
    for episode in range(episodes):
        work.ends[episode] = -1
    for done in range(len(plan.episodes)):
        episode = plan.episodes[done]
        _run_intact(code, cases, work, plan, episode)
        kinds, own, said, did = cases.step_kind[episode], tallies[episode], work.said[episode], cases.output[episode]
        for step in range(cases.begins[episode + 1] - cases.begins[episode]):
            if kinds[step] >= 0 and not (_is_value(said[step]) and abs(said[step] - did[step]) <= 0.1):
                own[3 * COUNTS + kinds[step]] += 1
        for number in range(cases.first_trial[episode], cases.first_trial[episode + 1]):
            trial = cases.trials[number]
            if plan.until[number] > trial.step:
                run = _run_trial(code, cases, work, plan, number)
                for step in range(trial.step + (trial.kind == CELL_TRIAL), plan.until[number]):
                    if kinds[step] >= 0:
                        changed = work.said[run, step], cases.output[episodes + number, step]
                        bits = _counted(changed[0], said[step], changed[1], did[step], cases.gives_bits)
                        work.counted[number, step] = bits
                        for count in range(COUNTS):
                            own[COUNTS * trial.kind + count] += plan.weight[number] * (bits >> count & 1)
        gain = -plan.to_beat[episode]
        for tally in range(len(own)):
            gain += plan.worth[tally] * own[tally]
        lead += gain + plan.head_start
        spread += gain**2 + (2 * plan.head_start) ** 2  # The second term leaves time for a rare gain to show.
        if done >= 2 and lead < -plan.doubt * math.sqrt(spread * (1 - (done + 1) / len(plan.episodes))):
            return False
    return True
