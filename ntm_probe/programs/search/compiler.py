"""Turns a draft into the simulator's instructions. It knows only as much Python as the vocabulary uses.

Whatever depends on the input alone is worked out once, by Python, and becomes a column of a table.
"""

import ast
import itertools
import re
from array import array
from functools import cache
from typing import Any

import numpy as np

from ntm_probe.programs.language import UNKNOWN
from ntm_probe.programs.search import simulator
from ntm_probe.programs.search.drafts import MOVE_READER, MOVE_WRITER, Draft, Layout, Part, Printer
from ntm_probe.programs.search.simulator import CELL, HEAD_SIZE, LAST, LOST, MOVES, VECTOR, Code, Op
from ntm_probe.programs.search.trees import Branch, Rule
from ntm_probe.programs.search.vocabulary import function_of

Instructions = list[tuple[int, int, int]]

CHANGING = re.compile(r"(?<![\w.])((reader|writer|cell|last|var)\d|probe\b)")  # All that the input does not settle.
OPERATORS = {ast.Add: Op.PLUS, ast.Sub: Op.MINUS, ast.Mult: Op.TIMES, ast.Div: Op.OVER, ast.Mod: Op.MODULO}
OPERATORS_OF_TWO = {"xor": Op.XOR, "agreed": Op.AGREED}
RELATIONS = {ast.Eq: Op.EQUAL, ast.Is: Op.EQUAL, ast.Gt: Op.GREATER}
OPPOSITES = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.LtE: ast.Gt}
TALLIES = {"ones": simulator.NUMBER, "seen": simulator.NUMBER, "lean": simulator.NUMBER, "context": simulator.OTHER}


class Codes(dict[Any, float]):
    """The float that stands for each value."""

    def __init__(self, width: int) -> None:
        super().__init__({None: simulator.NONE, UNKNOWN: simulator.UNKNOWN})
        self.rng = np.random.default_rng(0)
        self.of_bit = self.rng.integers(VECTOR, size=width)

    def of_bits(self, bits: np.ndarray) -> np.ndarray:
        """For vectors [..., bit]. Zeros at the end change no code, as they change no answer."""
        return np.bitwise_xor.reduce(bits * self.of_bit[: bits.shape[-1]], -1) + float(VECTOR)

    def __missing__(self, value: Any) -> float:
        if not isinstance(value, tuple):
            return float(value)
        is_bits = len(value) > 0 and set(value) <= {0, 1}
        self[value] = float(self.of_bits(np.array(value, int)) if is_bits else VECTOR + self.rng.integers(VECTOR))
        return self[value]


class Compiler:
    def __init__(self, printer: Printer) -> None:
        self.printer, self.vocabulary = printer, printer.vocabulary
        self.experiments = experiments = self.vocabulary.experiments
        self.readers = experiments.intact.reads.shape[-1]
        self.heads = self.readers + experiments.intact.writes.shape[-1]
        self.codes = Codes(max(sum(experiments.outputs.values()), experiments.inputs.get("data", 0)))

        self.blends = {"written": simulator.MARK, "data": simulator.OTHER} | TALLIES
        self.blends |= dict.fromkeys(printer.fields, simulator.NUMBER)
        self.blends |= dict.fromkeys(self.vocabulary.marks, simulator.MARK)
        self.blends |= dict.fromkeys(self.vocabulary.keys, simulator.OTHER)
        self.field_numbers = {name: number for number, name in enumerate(self.blends)}

        self.vectors = sorted({now.data for now in self.vocabulary.inputs if now.data}, key=self.codes.__getitem__)
        self.maps = np.array([[self.codes[vector] for vector in self.vectors]])
        self.columns, self.columns_used = np.empty((64, len(self.vocabulary.inputs))), 0
        self.keys: dict[Any, int] = {}  # Each that is looked up, with its number.
        for name in (
            "_reading",
            "_start",
            "_fields",
            "_packed",
            "_rule",
            "_statement",
            "_guard",
            "_column",
            "_map",
            "_key_column",
        ):
            setattr(self, name, cache(getattr(self, name)))

    def code(self, draft: Draft, layout: Layout) -> Code:
        readers, writers = tuple(layout.readers), tuple(layout.writers)
        recall, read = self._reading(readers, draft.holds)
        pieces = recall, *layout.before_read, read, *layout.after_read, "return None"
        instructions = np.frombuffer(b"".join(map(self._packed, pieces)), simulator.INSTRUCTION)
        live, start = self._start(readers, writers, tuple(layout.variables), tuple(draft.starts.items()))
        counts_rows = any(self.experiments.stays_moved[writer] for writer in writers)
        fields = self._fields(layout.fields)
        return Code(instructions, live, start, fields, draft.direction, counts_rows, self.columns, self.maps)

    def _reading(self, readers: tuple[int, ...], holds: bool) -> tuple[str, str]:
        """The lines that set each reader's `last` at the start of a step, and its `cell` once it has moved."""
        recall = (f"last{head} = cell{head}" if holds else f"last{head} = reader{head}.cell" for head in readers)
        return "\n".join(recall), "\n".join(f"cell{head} = reader{head}.cell" for head in readers)

    def _start(
        self, readers: tuple[int, ...], writers: tuple[int, ...], variables: tuple[int, ...], starts: tuple[Any, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The registers in use, and their first values."""
        start = {self.register(f"var{number}"): 0 for number in variables}
        for part in *(Part(MOVE_READER, head) for head in readers), *(Part(MOVE_WRITER, head) for head in writers):
            head, row = self.register(part.head_name), dict(starts).get(part, 0)
            start |= {head: LOST if row is None else row % self.experiments.rows, head + MOVES: 0}
            if part.job == MOVE_READER:
                start[head + CELL] = simulator.UNKNOWN_CELL if row is None else simulator.EMPTY_CELL
        return np.array(list(start)), np.array(list(start.values()))

    def _fields(self, names: tuple[str, ...]) -> np.ndarray:
        tallies = () if self.experiments.gives_bits else TALLIES
        return np.array([self.field_numbers[name] for name in ("data", *tallies, *names)], np.uint32)

    def register(self, name: str) -> int:
        """Each head has a few, then comes a spare head, the `probe`, and then each variable has one."""
        if name == "probe":
            return HEAD_SIZE * self.heads
        kind = name.rstrip("0123456789")
        number = int(name[len(kind) :])
        if kind == "var":
            return HEAD_SIZE * (self.heads + 1) + number
        return HEAD_SIZE * (number + self.readers * (kind == "writer")) + {"cell": CELL, "last": LAST}.get(kind, 0)

    def key_places(self, key: str) -> np.ndarray:
        """[step of all episodes]: the place that `look_up` leads to."""
        column = self._key_column(key)
        return self.columns[column].astype(int)

    def _packed(self, rule: Rule) -> bytes:
        return array("I", itertools.chain.from_iterable(self._rule(rule))).tobytes()

    def _rule(self, rule: Rule) -> Instructions:
        if not isinstance(rule, Branch):
            return [one for line in rule.splitlines() if line for one in self._statement(line)]
        yes, no = self._rule(rule.yes), self._rule(rule.no)
        skip = [(Op.JUMP, len(no), 0)] if no else []
        return [*self._guard(rule.guard), (Op.JUMP_UNLESS, len(yes) + len(skip), 0), *yes, *skip, *no]

    def _guard(self, guard: str) -> Instructions:
        if " and " in guard:  # There are many such pairs, and few different halves.
            first, rest = map(self._guard, guard.split(" and ", 1))
            return [*first, (Op.AND, len(rest), 0), *rest]
        return self._value(ast.parse(guard, mode="eval").body)

    def _statement(self, line: str) -> Instructions:
        match ast.parse(line).body[0]:
            case ast.Return(value) if value:
                return [*self._answer(value), (Op.RETURN, 0, 0)]
            case ast.Assign([ast.Name(name)], value):
                return [*self._value(value), (Op.STORE, self.register(name), 0)]
            case ast.AugAssign(ast.Name(name), operator, value):
                return [*self._value(ast.BinOp(ast.Name(name), operator, value)), (Op.STORE, self.register(name), 0)]
            case ast.Expr(ast.Call(ast.Name("note"), [value])):
                return [*self._value(value), (Op.NOTE, 0, 0)]
            case ast.Expr(ast.Call(ast.Name("note_answer"), [value])):
                return [*self._answer(value), (Op.NOTE, 0, 0)]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("m"), "give_up"))):
                return [(Op.GIVE_UP, 0, 0)]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(head), action), given, named)):
                return self._action(self.register(head), action, given, {str(one.arg): one.value for one in named})
        raise NotImplementedError(line)

    def _action(self, head: int, action: str, given: list[ast.expr], named: dict[str, ast.expr]) -> Instructions:
        match action, given:
            case "move", [by]:
                return [*self._value(by), (Op.MOVE, head, 0)]
            case "go_to", [other]:
                return [*self._value(other), (Op.GO, head, 0)]
            case "blur", []:
                return [*self._input(str(LOST)), (Op.GO, head, 0)]
            case "look_up", [key]:
                return [(Op.INPUT, self._key_column(ast.unparse(key)), 0), (Op.GO, head, 0)]
            case "allocate", []:
                return [*self._input("0"), (Op.ALLOCATE, head, 0)]
            case "follow_link", []:
                return [*self._input("-1" if named else "1"), (Op.FOLLOW, head, 0)]
            case "pin" | "free", []:
                return [(Op[action.upper()], head, 0)]
            case "find" | "find_newest", []:
                ((field, value),) = (named or {"written": ast.Constant(True)}).items()
                return [*self._value(value), (Op[action.upper()], head, self.field_numbers[field])]
            case "find_largest" | "find_smallest", [ast.Constant(str(field))]:
                unbounded = ast.Constant(1e99 if action == "find_largest" else -1e99)
                bound, rank = named.get("below", named.get("above", unbounded)), named.get("rank", ast.Constant(1))
                return [*self._value(bound), *self._value(rank), (Op[action.upper()], head, self.field_numbers[field])]
            case "put" | "add", _:
                writing: Instructions = [(Op.BEGIN_WRITE, head, action == "add")]
                for field, value in (dict(zip(["data"], given, strict=False)) | named).items():
                    writing += [*self._value(value), (Op.BLEND, self.field_numbers[field], self.blends[field])]
                return [*writing, (Op.END_WRITE, head, 0)]
        raise NotImplementedError(action)

    def _answer(self, node: ast.expr) -> Instructions:
        """As `_value`, but a channel's name or a bit stands for a whole vector."""
        match node:
            case ast.Constant(str(name)):
                bits = [int(name == own) for own, width in self.experiments.outputs.items() for _ in range(width)]
                return self._input(str(tuple(bits)))
            case ast.Constant(int(bit)):
                return self._input(f"({bit},)")
        return self._value(node)

    def _value(self, node: ast.expr) -> Instructions:
        if not CHANGING.search(text := ast.unparse(node)):
            return self._input(text)
        match node:
            case ast.Name(name):  # A variable, a cell, or a head, which stands for its place.
                return [(Op.LOAD, self.register(name), 0)]
            case ast.Attribute(ast.Name(head), "cell"):
                return [(Op.UNDER, self.register(head), 0)]
            case ast.Attribute(cell, field):
                return [*self._value(cell), (Op.FIELD, self.field_numbers[field], 0)]
            case ast.UnaryOp(ast.Not(), operand):
                return [*self._value(operand), (Op.NOT, 0, 0)]
            case ast.BoolOp(ast.And(), [left, right]):
                return [*self._value(left), (Op.AND, len(rest := self._value(right)), 0), *rest]
            case ast.BinOp(left, operator, right):
                return [*self._value(left), *self._value(right), (OPERATORS[type(operator)], 0, 0)]
            case ast.Compare(left, [relation], [right]) if type(relation) in OPPOSITES:
                return [*self._value(ast.Compare(left, [OPPOSITES[type(relation)]()], [right])), (Op.NOT, 0, 0)]
            case ast.Compare(left, [ast.Is()], [ast.Name("UNKNOWN")]):
                return [*self._value(left), (Op.IS_UNKNOWN, 0, 0)]
            case ast.Compare(left, [relation], [right]):
                return [*self._value(left), *self._value(right), (RELATIONS[type(relation)], 0, 0)]
            case ast.Call(ast.Name(name), [left, right]):
                return [*self._value(left), *self._value(right), (OPERATORS_OF_TWO[name], 0, 0)]
            case ast.Call(_, [vector]) | ast.Subscript(vector):
                return [*self._value(vector), (Op.MAP, self._map(text.replace(ast.unparse(vector), "vector")), 0)]
        raise NotImplementedError(text)

    def _input(self, expression: str) -> Instructions:
        return [(Op.INPUT, self._column(expression), 0)]

    def _column(self, expression: str) -> int:
        if "m.data[" in expression:  # No rule asks for it at a step with no data.
            expression = f"m.data and {expression}"
        value_of, inputs = function_of([expression]), self.vocabulary.inputs if "m." in expression else [None]
        return self._new_column([self.codes[value] for (value,) in map(value_of, inputs)])

    def _key_column(self, key: str) -> int:
        keys = map(function_of([key]), self.vocabulary.inputs)
        return self._new_column([self.experiments.rows + self.keys.setdefault(one, len(self.keys)) for one in keys])

    def _new_column(self, values: list[Any]) -> int:
        if self.columns_used == len(self.columns):
            self.columns = np.concatenate([self.columns, np.empty_like(self.columns)])
        self.columns[self.columns_used] = values
        self.columns_used += 1
        return self.columns_used - 1

    def _map(self, expression: str) -> int:
        values = map(function_of([expression], "vector"), self.vectors)
        self.maps = np.vstack([self.maps, [self.codes[value] for (value,) in values]])
        return len(self.maps) - 1
