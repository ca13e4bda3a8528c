"""`Program`, and the one interpreter. It needs no PyTorch."""

import ast
import keyword
import math
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError
from ntm_probe.programs import language
from ntm_probe.programs.language import (
    ENDLESS,
    AllocatedRow,
    Cell,
    GiveUp,
    Head,
    Input,
    Memory,
    Nothing,
    Workspace,
    read_inputs,
)

MAX_SOURCE_BYTES = 1_000_000
MAX_STEP_SECONDS = 3  # A step that loops for longer is taken never to end.
FREE_ROW = "any free row"
HEADER = 'INPUTS = {"data": 8, "delimiter": 1} and OUTPUTS = {"data": 8}'


class Move(NamedTuple):
    """Moves a head after its last move of a step: `by` some rows, or if that is 0, to `place`.

    A program cannot count rows from one that it allocated, so there too the head goes to `place`. That may be FREE_ROW.
    """

    step: int
    head: int  # The readers come first.
    moves: int  # How many it has made by then.
    by: int = 0
    place: Hashable = None


class Swap(NamedTuple):
    """Puts another cell in a place, after a step."""

    step: int
    place: Hashable
    cell: Cell


class Run(NamedTuple):
    """One episode, as the interpreter leaves it."""

    answers: list[Any]  # What `step` returned.
    heads: list[list[tuple[Hashable, int]]]  # [step][head]: its place, and the moves that it has made.
    writes: list[tuple[int, int, Hashable, Cell]]  # The step, the writer, the place and the new cell.


@dataclass(frozen=True)
class Step:
    """What a program did in one step. A head's row is None if it is lost, or on a cell that it looked up by key."""

    lines: tuple[int, ...]  # Of the source, from 1, in the order in which they ran.
    readers: tuple[int | None, ...]
    writers: tuple[int | None, ...]
    wrote: tuple[bool, ...]  # For each writer.
    variables: dict[str, Any]  # After the step.
    output: np.ndarray  # [output_channel]


class Program:
    """Python source that names its channels in `INPUTS` and `OUTPUTS`, and has a function `step(m)`.

    >>> echo = Program('''
    ... INPUTS = OUTPUTS = {"data": 2}
    ... def step(m):
    ...     return m.previous.data
    ... ''')
    >>> echo.run([[[1, 0], [0, 1]]], [[True, True]])
    array([[[nan, nan],
            [ 1.,  0.]]])
    """

    def __init__(self, source: str, name: str = "the program") -> None:
        if not isinstance(source, str):
            raise ProbeError(f"a program's source is text, not {type(source).__name__}; for a file, use Program.load")
        self.source, self.name, self._file = source, name, f"<{name}>"
        self._looping_since: float | None = None
        names: dict[str, Any] = {**language.BUILT_IN, "__name__": "program", "__tick__": self._tick}
        try:
            exec(compile(_with_ticks(source, self._file), self._file, "exec"), names)
        except FAILURES as error:
            raise self._explained(error) from None
        if not callable(names.get("step")):
            raise ProbeError(f"{name} has no function step(m)")
        self.step, self._start = names["step"], names.get("start")
        self.inputs, self.outputs = self._widths(names, "INPUTS"), self._widths(names, "OUTPUTS")
        self.readers, self.writers = self._heads(names, "READERS"), self._heads(names, "WRITERS")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Program:
        """The program in a file. That is Python, and is run with your rights, so load only files that you trust."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise ProbeError(f"there is no file {path}")
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise ProbeError(f"{path} is too large for a program; the limit is {MAX_SOURCE_BYTES:,} bytes")
        raw = path.read_bytes()
        try:
            source = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except UnicodeDecodeError:
            raise ProbeError(f"{path} is not text in UTF-8 or UTF-16") from None
        return cls(source.replace("\r\n", "\n"), str(path))

    def __repr__(self) -> str:
        return self.source

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.source, self.name)

    def run(self, input: ArrayLike, shown: ArrayLike, rows: int | None = None) -> np.ndarray:
        """The outputs [episode, step, output_channel], NaN where it says nothing. `rows` limits its memory."""
        input, shown = self._checked(input, shown, rows, ("episode", "step"))
        runs = (self.execute(read_inputs(self.inputs, *episode), rows) for episode in zip(input, shown, strict=True))
        outputs = [self.as_outputs(run.answers) for run in runs]
        return np.array(outputs).reshape(*shown.shape, sum(self.outputs.values()))

    def trace(self, input: ArrayLike, shown: ArrayLike, rows: int | None = None) -> list[Step]:
        """Each step of one episode [step, input_channel]: the lines that ran, and where they left the heads."""
        inputs = read_inputs(self.inputs, *self._checked(input, shown, rows, ("step",)))
        lines: list[list[int]] = [[] for _ in inputs]
        variables: list[dict[str, Any]] = [{} for _ in inputs]
        ran: list[int] = []

        def note_line(frame: FrameType, event: str, value: Any) -> Any:
            if frame.f_code.co_filename != self._file:
                return None
            if event == "line":
                ran.append(frame.f_lineno)
            return note_line

        def watched_step(m: Workspace) -> Any:
            nonlocal ran
            step, other_tracer = m.step, sys.gettrace()
            ran = lines[step]
            sys.settrace(note_line)
            try:
                answer = self.step(m)
            finally:
                sys.settrace(other_tracer)
            built_in = {*vars(inputs[0]), *language.RESERVED}
            variables[step] = {name: value for name, value in vars(m).items() if name not in built_in}
            return answer

        run = self.execute(inputs, rows, step=watched_step)
        wrote, steps = {(step, writer) for step, writer, _, _ in run.writes}, []
        for step, output in enumerate(self.as_outputs(run.answers)):
            places = tuple(_row_of(place, rows) for place, _ in run.heads[step])
            writing = tuple((step, writer) in wrote for writer in range(self.writers))
            readers, writers = places[: self.readers], places[self.readers :]
            steps.append(Step(tuple(lines[step]), readers, writers, writing, variables[step], output))
        return steps

    def execute(
        self,
        inputs: Sequence[Input],
        rows: int | None = None,
        change: Move | Swap | None = None,
        step: Callable[[Workspace], Any] | None = None,
    ) -> Run:
        """Runs one episode. With a `change`, the heads' paths are not kept, since that is the check's inner loop."""
        memory = Memory(rows or ENDLESS)
        m = Workspace(memory, self.readers, self.writers)
        heads: list[Head] = [*m.readers, *m.writers]
        run, step, show = Run([], [], memory.writes), step or self.step, vars(m).update
        answer, changed_at = run.answers.append, -1 if change is None else change.step
        self._looping_since = None
        try:
            if self._start is not None:
                self._start(m)
            for memory.step in range(len(inputs)):
                show(inputs[memory.step].__dict__)
                self._looping_since = None
                if memory.step == changed_at:
                    answer(_changed_step(step, m, heads, change))
                else:
                    answer(step(m))
                if change is None:
                    run.heads.append([(head.place, head.moves) for head in heads])
        except GiveUp:
            pass
        except FAILURES as error:
            raise self._explained(error, f"at step {memory.step}") from None
        run.answers.extend([None] * (len(inputs) - len(run.answers)))
        if change is None:
            run.heads.extend([[(None, -1)] * len(heads)] * (len(inputs) - len(run.heads)))
        return run

    def as_outputs(self, answers: Iterable[Any]) -> np.ndarray:
        """What `step` returned, as an array [step, output_channel]."""
        answers = list(answers)
        try:
            numbers = {answer: number for number, answer in enumerate(dict.fromkeys(answers))}
        except TypeError:  # Lists and arrays cannot be keys.
            return self.as_outputs(map(_hashable, answers))
        layout = tuple(self.outputs.items())
        try:
            table = np.array([_output_of(answer, layout) for answer in numbers], float)
        except ValueError as error:
            raise ProbeError(f"{self.name} returned {error}") from None
        return table.reshape(len(numbers), sum(self.outputs.values()))[list(map(numbers.__getitem__, answers))]

    def _widths(self, names: Mapping[str, Any], kind: str) -> dict[str, int]:
        widths = names.get(kind)
        if not isinstance(widths, Mapping) or not widths or not all(type(n) is int and n > 0 for n in widths.values()):
            raise ProbeError(f"{self.name} must give the name and width of its channels, as in {HEADER}")
        for name in widths:
            if name != "data" and not is_free_name(name):
                raise ProbeError(f"{self.name} cannot have a channel called {name!r}; give it another name")
        return dict(widths)

    def _heads(self, names: Mapping[str, Any], kind: str) -> int:
        count = names.get(kind, 1)
        if type(count) is not int or not 1 <= count <= language.MAX_HEADS:
            raise ProbeError(f"{kind} in {self.name} must be a whole number from 1 to {language.MAX_HEADS}")
        return count

    def _checked(self, input: ArrayLike, shown: ArrayLike, rows: Any, axes: tuple[str, ...]) -> tuple[Any, Any]:
        wanted = f"input [{', '.join(axes)}, {sum(self.inputs.values())} channels] and shown [{', '.join(axes)}]"
        try:
            input, shown = np.asarray(input, float), np.asarray(shown, bool)
        except TypeError, ValueError:
            raise ProbeError(f"{self.name} takes arrays of numbers: {wanted}") from None
        if shown.ndim != len(axes) or input.shape != (*shown.shape, sum(self.inputs.values())):
            raise ProbeError(f"{self.name} takes {wanted}, not shapes {input.shape} and {shown.shape}")
        if rows is not None and (type(rows) is not int or rows < 1):
            raise ProbeError(f"rows must be a whole number from 1 up, not {rows!r}")
        return input, shown

    def _tick(self) -> bool:
        """Called at every turn of a loop, and at every call of a helper function."""
        if self._looping_since is None:
            self._looping_since = time.monotonic()
        elif time.monotonic() - self._looping_since > MAX_STEP_SECONDS:
            raise _EndlessLoop
        return True

    def _explained(self, error: BaseException, *when: str) -> ProbeError:
        """An error in the program, in one line."""
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == self._file]
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, SyntaxError):
            lines, cause = [error.lineno or 1], f"{type(error).__name__}: {error.msg}"
        elif isinstance(error, _EndlessLoop):
            cause = f"it never ends (it was stopped after {MAX_STEP_SECONDS} seconds)"
        elif isinstance(error, AttributeError) and isinstance(error.obj, Input):
            cause = f"m has no {error.name}; name a channel in INPUTS, or set a variable in start(m)"
        where = [self.name, *(f"line {line}" for line in lines[-1:]), *when]
        return ProbeError(f"{', '.join(where)}: {' '.join(cause.split())}")


class _EndlessLoop(BaseException):
    """Not an Exception, so that a program's own `except Exception` lets it pass."""


FAILURES = (Exception, SystemExit, _EndlessLoop)


def is_free_name(name: Any) -> bool:
    """Whether a channel may be called this."""
    is_word = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
    return is_word and name not in language.RESERVED and not name.startswith("_")


def _changed_step(step: Callable[[Workspace], Any], m: Workspace, heads: list[Head], change: Any) -> Any:
    if isinstance(change, Swap):
        answer = step(m)
        m.reader.memory.cells[change.place] = change.cell
        return answer
    head = heads[change.head]

    def displace() -> None:
        head.displace_after = -1
        if not change.by:
            head.place = change.place
        elif isinstance(head.place, AllocatedRow):
            head.place = head.memory.free_row() if change.place == FREE_ROW else change.place
        else:
            head.move(change.by)

    head.displace, head.displace_after = displace, change.moves
    if head.moves == change.moves:  # It does not move in this step.
        displace()
    return step(m)


def _with_ticks(source: str, file: str) -> ast.Module | str:
    """The program with a call of `__tick__` wherever it could go round for ever."""
    if not re.search(r"\b(while|for|def (?!step\(|start\())", source):  # Walking the tree would slow the search.
        return source
    tree = ast.parse(source, file)
    for node in list(ast.walk(tree)):
        tick = ast.Call(ast.Name("__tick__", ast.Load()), [], [])
        if isinstance(node, ast.While | ast.For) or (isinstance(node, ast.FunctionDef) and node.name != "step"):
            node.body.insert(0, ast.Expr(tick))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, tick)
    return ast.fix_missing_locations(tree)


def _row_of(place: Hashable, rows: int | None) -> int | None:
    if not isinstance(place, int):
        return None
    return place - ENDLESS if rows is None and place > ENDLESS // 2 else place


def _hashable(answer: Any) -> Any:
    answer = answer.tolist() if isinstance(answer, np.ndarray) else answer
    if isinstance(answer, list | tuple):
        return tuple(map(_hashable, answer))
    return answer if isinstance(answer, Hashable) else f"a {type(answer).__name__}"


@lru_cache(maxsize=4096)
def _output_of(answer: Any, layout: tuple[tuple[str, int], ...]) -> tuple[float, ...]:
    """A vector fills the first channels, a name turns that channel on, and None says nothing."""
    width = sum(count for _, count in layout)
    if answer is None or isinstance(answer, Nothing):
        return (math.nan,) * width
    if isinstance(answer, str) and answer in dict(layout):
        return tuple(float(name == answer) for name, count in layout for _ in range(count))
    values = answer if isinstance(answer, tuple) else (answer,)
    are_numbers = all(isinstance(one, Real | np.bool_) for one in values)
    if len(values) > width or not are_numbers or any(one < 0 or one > 1 for one in values):
        raise ValueError(f"{answer!r:.60}; return up to {width} numbers from 0 to 1, a name in OUTPUTS, or None")
    return (*map(float, values), *[0.0] * (width - len(values)))
