"""All that a program can use: the input, cells, and heads. A program's `m` is a `Workspace`."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

MAX_HEADS = 64  # Of each kind.
ENDLESS = 2**40  # The rows of a memory that has as many as it needs.


class Nothing(float):
    """What a field gives if it has no value. It is false, so is every part of it, and it is no answer."""

    __hash__ = object.__hash__  # So that a table of answers keeps it apart from 0.

    def __bool__(self) -> bool:
        return False

    def __getitem__(self, index: Any) -> Nothing:
        return self


EMPTY = Nothing(0)  # Never written. In a sum it is 0, so a tally needs no first value.
UNKNOWN = Nothing(math.nan)  # Written, but the program cannot say with what.


class Cell:
    """A row of memory, with the fields that were written to it. A write makes a new cell, so this one never changes."""

    written = True
    _otherwise = EMPTY

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = fields

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items() if value)
        return "an unknown cell" if self is UNKNOWN_CELL else f"Cell({fields})"

    def __getattr__(self, name: str) -> Nothing:
        if name.startswith("_"):
            raise AttributeError(name)
        for kind in Cell, _UnknownCell:  # Python is slow to come here, so next time it will find the field sooner.
            setattr(kind, name, kind._otherwise)
        return self._otherwise


class _EmptyCell(Cell):
    written = False


class _UnknownCell(Cell):
    written, _otherwise = False, UNKNOWN


EMPTY_CELL, UNKNOWN_CELL = _EmptyCell({}), _UnknownCell({})


class AllocatedRow(int):
    """A row that was handed out as free. A program cannot know which rows lie next to it."""


class Memory:
    """A circle of rows, and beside it a cell for each key. A place is a row's number, a key in a tuple, or None."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.cells: dict[Hashable, Cell] = {}  # From the one written longest ago to the newest.
        self.step = 0
        self.writes: list[tuple[int, int, Hashable, Cell]] = []  # The step, the head, the place and the new cell.
        self.freed: set[Hashable] = set()  # And not written since.

    def free_row(self) -> AllocatedRow | None:
        """The lowest row that has not been written, or not since it was freed. None if all are in use."""
        return next((AllocatedRow(row) for row in range(self.rows) if row not in self.cells or row in self.freed), None)

    def linked(self, place: Hashable, way: int) -> Hashable:
        """The place that was written just after this one (+1), or just before. Writing a cell again cuts its links."""
        writes = self.writes
        own = next((number for number in reversed(range(len(writes))) if writes[number][2] == place), None)
        if own is None or not 0 <= own + way < len(writes):
            return None
        other = writes[own + way][2]
        is_cut = other == place or any(later[2] == other for later in writes[own + way + 1 :])
        return None if is_cut else other


class Head:
    """A place in the memory. A head that does not know its place is lost: it reads UNKNOWN, and writes nothing."""

    def __init__(self, memory: Memory, number: int) -> None:
        self.memory, self.number = memory, number
        self.place: Any = 0
        self.moves = 0  # So far. An intervention follows the head's last move of a step, which it knows by this count.
        self.displace_after = -1
        self.displace: Callable[[], None] = lambda: None

    @property
    def cell(self) -> Cell:
        """The cell under the head."""
        return UNKNOWN_CELL if self.place is None else self.memory.cells.get(self.place, EMPTY_CELL)

    def move(self, by: int) -> None:
        """Moves so many rows on, or back."""
        place = self.place
        self._go((place + by) % self.memory.rows if type(place) is int else None)

    def go_to(self, other: Head) -> None:
        """Goes to where another head is."""
        self._go(other.place)

    def blur(self) -> None:
        """Leaves its place, and is lost until it finds another."""
        self._go(None)

    def find(self, **fields: Any) -> bool:
        """Goes to the oldest cell with these fields, and says whether there is one. If not, the head is lost."""
        return self._go_to_first(self.memory.cells.items(), fields)

    def find_newest(self, **fields: Any) -> bool:
        """As `find`, for the cell that was written last."""
        return self._go_to_first(reversed(self.memory.cells.items()), fields)

    def find_largest(self, field: str, below: float = math.inf, rank: int = 1) -> bool:
        """Goes to the cell with the largest number in that field, of those below a bound. Rank 2 is the next."""
        return self._go_by_rank(field, +1, below, rank)

    def find_smallest(self, field: str, above: float = -math.inf, rank: int = 1) -> bool:
        """Goes to the cell with the smallest number in that field, of those above a bound. Rank 2 is the next."""
        return self._go_by_rank(field, -1, -above, rank)

    def look_up(self, key: Hashable) -> None:
        """Goes to the key's own cell, as in a hash table. The program does not know which cells lie next to it."""
        self._go((key,))

    def allocate(self) -> bool:
        """Goes to a row that is not in use, and says whether there is one. If not, the head is lost."""
        return self._go(self.memory.free_row())

    def free(self) -> None:
        """Lets the row under the head be allocated again. Until then its cell stays as it is."""
        self.memory.freed.add(self.place)

    def follow_link(self, backward: bool = False) -> bool:
        """Goes to the cell that was written just after this one, or just before. If there is none, the head is lost."""
        return self._go(self.memory.linked(self.place, -1 if backward else +1))

    def _go(self, place: Hashable) -> bool:
        self.place = place
        self.moves += 1
        if self.moves == self.displace_after:
            self.displace()
        return place is not None

    def _go_to_first(self, cells: Any, fields: dict[str, Any]) -> bool:
        wanted = fields.items()
        for place, cell in cells:
            if wanted <= cell.__dict__.items():
                return self._go(place)
        return self._go(None)

    def _go_by_rank(self, field: str, sign: int, bound: float, rank: int) -> bool:
        numbers = {
            place: number
            for place, cell in self.memory.cells.items()
            if field in cell.__dict__ and (number := sign * cell.__dict__[field]) < bound
        }
        if not 1 <= rank <= len(numbers):
            return self._go(None)
        return self._go(sorted(numbers, key=numbers.__getitem__, reverse=True)[rank - 1])


class Writer(Head):
    def put(self, data: Any = None, **fields: Any) -> None:
        """Erases the cell, and writes these fields."""
        if data is not None and data is not EMPTY:
            fields["data"] = data
        self._write(fields)

    def add(self, data: Any = EMPTY, **fields: Any) -> None:
        """Writes on top of what the cell holds. Marks stay, numbers add up, and different vectors become UNKNOWN."""
        if data is not EMPTY:
            fields["data"] = UNKNOWN if data is None else data
        old = self.cell
        if old is UNKNOWN_CELL:
            return
        if old is not EMPTY_CELL:
            held = old.__dict__
            fields = held | {name: _blend(held[name], new) if name in held else new for name, new in fields.items()}
        self._write(fields)

    def _write(self, fields: dict[str, Any]) -> None:
        memory, place = self.memory, self.place
        if place is not None:
            memory.cells.pop(place, None)
            memory.freed.discard(place)
            memory.cells[place] = cell = Cell(fields)
            memory.writes.append((memory.step, self.number, place, cell))


def _blend(old: Any, new: Any) -> Any:
    if old is True or new is True or old is False:
        return new or old
    if isinstance(old, int | float) and isinstance(new, int | float) and old is not UNKNOWN and new is not UNKNOWN:
        return old + new
    return old if old == new else UNKNOWN


class Input:
    """One step's input. Each channel but the data is here too, under its name."""

    step: int
    data: tuple[int, ...] | None
    earliest: tuple[int, ...] | None  # The first data so far,
    latest: tuple[int, ...] | None  # and the last.
    blank: bool  # There is no data, and every other channel is 0.
    previous: Input
    _data: list[tuple[int, ...] | None]  # Of every step.
    _vectors: list[tuple[int, ...]]  # All that the episode shows,
    _shown: int  # and how many of them have come.

    def recent(self, count: int) -> tuple[tuple[int, ...], ...]:
        """The last so many data vectors, this step's included. Steps with no data are passed over."""
        return tuple(self._vectors[max(self._shown - count, 0) : self._shown])

    def window(self, count: int) -> tuple[tuple[int, ...] | None, ...]:
        """The data of the last so many steps, this one included, with None for a step that has none."""
        return tuple(self._data[max(self.step + 1 - count, 0) : self.step + 1])


class Workspace(Input):
    """The input, the heads, and any variables that the program sets."""

    def __init__(self, memory: Memory, readers: int, writers: int) -> None:
        self.readers = [Head(memory, number) for number in range(readers)]
        self.writers = [Writer(memory, number) for number in range(writers)]
        self.reader, self.writer = self.readers[0], self.writers[0]

    def give_up(self) -> None:
        """Says nothing for the rest of the episode. It is for a case in which the program cannot follow the network."""
        raise GiveUp


class GiveUp(BaseException):
    """Ends a run early."""


RESERVED = (
    "step",
    "data",
    "earliest",
    "latest",
    "blank",
    "previous",
    "recent",
    "window",
    "reader",
    "readers",
    "writer",
    "writers",
    "give_up",
)


def read_inputs(widths: Mapping[str, int], input: np.ndarray, shown: np.ndarray) -> list[Input]:
    """One episode's steps, from its input [step, channel]. A channel that is only ever 0 or 1 becomes False or True."""
    columns: dict[str, list[Any]] = {"data": [None] * len(input), "blank": (~shown & ~input.any(1)).tolist()}
    blank: dict[str, Any] = {"data": None, "blank": False}
    for name, values in zip(widths, np.split(input, np.cumsum(list(widths.values()))[:-1], axis=1), strict=True):
        is_bits = bool(((values == 0) | (values == 1)).all())
        if name == "data":
            vectors = (values.astype(int) if is_bits else values).tolist()
            columns[name] = [tuple(vector) if on else None for vector, on in zip(vectors, shown, strict=True)]
        elif values.shape[1] == 1:
            columns[name], blank[name] = (values.astype(bool) if is_bits else values)[:, 0].tolist(), False
        else:
            columns[name], blank[name] = list(map(tuple, values.tolist())), (0,) * values.shape[1]

    shown_so_far, episode = 0, {"_data": columns["data"], "_vectors": list(filter(None, columns["data"]))}
    previous = Input()
    vars(previous).update(blank, step=-1, earliest=None, latest=None, previous=previous, _shown=0, **episode)
    inputs = []
    for step, channels in enumerate(zip(*columns.values(), strict=True)):
        shown_so_far += channels[0] is not None
        now = Input()
        vars(now).update(zip(columns, channels, strict=True))
        now.earliest, now.latest = previous.earliest or now.data, now.data or previous.latest
        vars(now).update(step=step, previous=previous, _shown=shown_so_far, **episode)
        inputs.append(previous := now)
    return inputs


def agreed(*values: Any) -> Any:
    """The value, if all are the same, and otherwise UNKNOWN. It is for an answer that rests on several heads."""
    return values[0] if values.count(values[0]) == len(values) else UNKNOWN


def inverted(bits: Any) -> Any:
    """The vector with every bit flipped."""
    return tuple(1 - bit for bit in bits) if bits else UNKNOWN


def xor(first: Any, second: Any) -> Any:
    """The vector that has a 1 wherever the two differ."""
    return tuple(int(one != other) for one, other in zip(first, second, strict=True)) if first and second else UNKNOWN


BUILT_IN = {"agreed": agreed, "inverted": inverted, "xor": xor, "UNKNOWN": UNKNOWN}
