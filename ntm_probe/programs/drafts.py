"""A draft is a program as the search holds it: one rule for each part. This file writes a draft out as Python."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ntm_probe.programs.check import Wiring
from ntm_probe.programs.trees import Branch, Path, Rule, branch, negated, reworded, text_of
from ntm_probe.programs.variables import Variables
from ntm_probe.programs.vocabulary import BLUR, shifted

MOVE_READER, MOVE_WRITER, STORE = "reader", "writer", "store"
FREE, GIVE_UP, ANSWER = "free", "give up", "answer"
INDENT = "    "


class Part(NamedTuple):
    job: str
    head: int = 0  # The network's number for it.

    @property
    def head_name(self) -> str:
        return f"{MOVE_WRITER if self.job == STORE else self.job}{self.head}"


@dataclass(frozen=True)
class Draft:
    rules: Mapping[Part, Rule]
    starts: Mapping[Part, int | None] = field(default_factory=dict)  # Rows from the origin, or None for a blurred head.
    writes_first: bool = False
    direction: int = 1
    holds: bool = True  # A step sees the cell as the last step read it. Without, it looks again, which is shorter.

    def with_rule(self, part: Part, rule: Rule) -> Draft:
        return replace(self, rules={**self.rules, part: rule})

    def reworded(self, old: str, new: str) -> Draft:
        """With a change of text in every leaf of every rule."""
        return replace(self, rules={part: reworded(rule, old, new) for part, rule in self.rules.items()})

    def text(self) -> str:
        return "\n".join(map(text_of, self.rules.values()))

    def heads(self, job: str) -> list[int]:
        return [part.head for part in self.rules if part.job == job]

    def in_use(self) -> Draft:
        """Without the readers on which nothing depends."""
        rules = {part: rule for part, rule in self.rules.items() if part.job != MOVE_READER}
        while True:
            named = re.findall(r"\b(?:reader|last|cell)(\d+)", "\n".join(map(text_of, rules.values())))
            parts = {Part(MOVE_READER, int(head)) for head in named or self.heads(MOVE_READER)[:1]}
            if parts <= rules.keys():
                return replace(self, rules={part: rule for part, rule in self.rules.items() if part in rules})
            rules |= {part: self.rules[part] for part in parts}


class Printer:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.vocabulary = variables, variables.vocabulary

    def source(self, draft: Draft) -> tuple[str, Wiring]:
        """The program, and the network's heads that it stands for."""
        text = draft.text()
        variables = {int(n): self.variables.all[int(n)] for n in dict.fromkeys(re.findall(r"\bvar(\d+)", text))}
        updates = [line for number, variable in variables.items() for line in variable.lines(f"var{number}")]
        draft = draft.with_rule(Part("variables"), "\n".join(updates)).in_use()
        readers, writers = draft.heads(MOVE_READER), draft.heads(MOVE_WRITER)
        text = draft.text()
        fields = [name for name in self.vocabulary.fields if re.search(rf'(\d\.|cell\.|[("]){name}\b', text)]

        body = [*updates, *self._body(draft, fields)]
        start = [f"var{number} = {'False' if variable.is_switch else 0}" for number, variable in variables.items()]
        for part, row in draft.starts.items():
            if row != 0 and part in draft.rules:
                start.append((BLUR if row is None else shifted("", row)).replace("HEAD", part.head_name))

        names = {
            f"var{number}": f"m.{name}" for number, name in _unique({n: v.name for n, v in variables.items()}).items()
        }
        names |= _unique({name: "key" for name in fields if name in self.vocabulary.keys})
        for kind, heads in (MOVE_READER, readers), (MOVE_WRITER, writers):
            for number, head in enumerate(heads):
                names[f"{kind}{head}"] = f"m.{kind}s[{number}]" if len(heads) > 1 else f"m.{kind}"
        for number, head in enumerate(readers):
            suffix = f"_{number}" if len(readers) > 1 else ""
            if draft.holds and f"last{head}" in text:
                start.append(f"m.last{suffix} = reader{head}.cell")
                body = _hold_cell(body, head, suffix, names)
            else:
                body = _name_cell(body, "last", head, suffix, names)
            body = _name_cell(body, "cell", head, suffix, names)

        experiments = self.vocabulary.experiments
        lines = [
            f"INPUTS = {experiments.inputs}".replace("'", '"'),
            f"OUTPUTS = {experiments.outputs}".replace("'", '"'),
        ]
        lines += [
            f"{kind} = {len(heads)}" for kind, heads in (("READERS", readers), ("WRITERS", writers)) if len(heads) > 1
        ]
        for name, own in ("start", start), ("step", [line for line in body if line != READ_HERE] or ["pass"]):
            if own:
                lines += ["", f"def {name}(m):", *(INDENT + line for line in own)]
        source = re.sub(r"(?<![\w])[a-z]+\d+\b", lambda token: names.get(token[0], token[0]), "\n".join(lines))
        return source + "\n", Wiring(tuple(readers), tuple(writers), draft.direction)

    def _body(self, draft: Draft, fields: list[str]) -> list[str]:
        def rules(*jobs: str) -> list[Rule]:
            chosen = [(part, rule) for job in jobs for part, rule in draft.rules.items() if part.job == job]
            return [self._filled(rule, part, fields, ()) for part, rule in chosen]

        reading, writing, answering = rules(MOVE_READER, FREE), rules(MOVE_WRITER, STORE), rules(GIVE_UP, ANSWER)
        if draft.writes_first:
            return [*_lines([*writing, *reading]), READ_HERE, *_lines(answering)]
        return [*_lines(reading), READ_HERE, *_lines([*writing, *answering])]

    def _filled(self, rule: Rule, part: Part, fields: list[str], path: Path) -> Rule:
        """The rule with its head and its fields written in, and with no question whose answer is known."""
        constants = self.vocabulary.constants(path)
        if isinstance(rule, Branch):
            if rule.guard in self.vocabulary.input_guards and rule.guard in constants:
                return self._filled(rule.yes if constants[rule.guard] else rule.no, part, fields, path)
            yes, no = ((*path, (rule.guard, value)) for value in (True, False))
            return _joined(
                rule.guard, self._filled(rule.yes, part, fields, yes), self._filled(rule.no, part, fields, no)
            )
        if part.job == ANSWER:
            return f"return {rule}" if rule else ""
        if "MARKS" in rule:
            written = []
            for name in fields:
                value = self.vocabulary.fields[name]
                if constants.get(value) is not False:
                    written.append(f"{name}={True if name in self.vocabulary.marks and value in constants else value}")
            rule = rule.replace("MARKS", ", ".join(written)).replace(", )", ")")
        return rule.replace("HEAD", part.head_name)


def size_of(source: str) -> float:
    """How much there is to read, in units of about a line. A word that turns the sense round counts twice."""
    words = re.findall(r"\w+|!=", source)
    return 0.3 * source.count("\n") + 0.1 * (len(words) + sum(word in ("not", "!=", "add") for word in words))


READ_HERE = "# The readers have moved."


def _name_cell(body: list[str], name: str, head: int, suffix: str, names: dict[str, str]) -> list[str]:
    """Names a reader's "last" cell, or its "cell", if that is needed after a move or a write; else spells it out."""
    token, at = f"{name}{head}", body.index(READ_HERE) if name == "cell" else 0
    if not _is_used_after(body[at:], token, rf"writer\d+\.(put|add)|reader{head}\.(?!cell)"):
        names[token] = f"{names[f'reader{head}']}.cell"
        return body
    names[token] = name + suffix
    return [*body[:at], f"{token} = reader{head}.cell", *body[at:]]


def _hold_cell(body: list[str], head: int, suffix: str, names: dict[str, str]) -> list[str]:
    """Keeps what a reader reads in a variable, for the next step."""
    token, variable, at = f"last{head}", f"m.last{suffix}", body.index(READ_HERE)
    is_needed_later = any(token in line for line in body[at:])
    names[token] = f"last{suffix}" if is_needed_later else variable
    body = [*body[:at], f"{variable} = reader{head}.cell", *body[at:]]
    return [f"{token} = {variable}", *body] if is_needed_later else body


def _is_used_after(lines: list[str], token: str, change: str) -> bool:
    """Whether a line with the token can run after a line that matches `change`."""
    changed_at: int | None = None  # The depth of the block that the changes so far reach; the other branch is safe.
    other_branch = None
    for line in lines:
        depth, is_alternative = len(line) - len(line.lstrip()), line.lstrip().startswith(("elif ", "else:"))
        if other_branch is not None and (depth < other_branch or (depth == other_branch and not is_alternative)):
            changed_at, other_branch = other_branch, None
        if changed_at is not None and depth < changed_at:
            changed_at, other_branch = (None, depth) if is_alternative else (depth, None)
        if changed_at is not None and re.search(rf"\b{token}\b", line):
            return True
        if changed_at is None and re.search(change, line):
            changed_at = depth
    return False


def _lines(rules: list[Rule]) -> list[str]:
    """The rules one after another. Neighbours that ask the same question share it."""
    rules = [rule for rule in rules if rule]
    if not rules:
        return []
    first, *rest = rules
    if isinstance(first, str):
        return [*first.split("\n"), *_lines(rest)]
    sides: tuple[list[Rule], list[Rule]] = [first.yes], [first.no]
    while rest and isinstance(rest[0], Branch) and rest[0].guard == first.guard:
        sides[0].append(rest[0].yes)
        sides[1].append(rest[0].no)
        rest = rest[1:]
    guard, yes, no = first.guard, _lines(sides[0]), _lines(sides[1])
    if " and " not in guard and (not yes or (_is_one_question(yes) and no and not _is_one_question(no))):
        guard, yes, no = negated(guard), no, yes
    lines = [f"if {guard}:", *(INDENT + line for line in yes or ["pass"])]
    if yes[-1:] and yes[-1].startswith("return") and not rest:
        lines += no
    elif _is_one_question(no):
        lines += ["el" + no[0], *no[1:]]
    elif no:
        lines += ["else:", *(INDENT + line for line in no)]
    return [*lines, *_lines(rest)]


def _joined(guard: str, yes: Rule, no: Rule) -> Rule:
    """A branch. Two questions that lead to one action, and else both to another, become one question with `and`."""
    for outer, inner, other in (guard, yes, no), (negated(guard), no, yes):
        if isinstance(inner, Branch) and inner.no == other:
            return Branch(f"{outer} and {inner.guard}", inner.yes, other)
        if isinstance(inner, Branch) and inner.yes == other and " and " not in inner.guard:
            return Branch(f"{outer} and {negated(inner.guard)}", inner.no, other)
    return branch(guard, yes, no)


def _is_one_question(lines: list[str]) -> bool:
    return bool(lines) and lines[0].startswith("if ") and all(line.startswith((" ", "el")) for line in lines[1:])


def _unique(names: Mapping) -> dict:
    """The names, with a number after any that came before."""
    taken: list[str] = []
    unique = {}
    for key, name in names.items():
        unique[key] = f"{name}_{taken.count(name) + 1}" if name in taken else name
        taken.append(name)
    return unique
