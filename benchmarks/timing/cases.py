"""Which commands are timed, on what, and at which sizes."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

from ntm_probe import claims_about
from ntm_probe.cli import main
from ntm_probe.tasks import get_task

PAPER_TASKS = ("copy", "repeat-copy", "recall", "ngrams", "sort")
TASKS = {name: get_task(name) for name in (*PAPER_TASKS, "stack", "queue", "copy-series")}
MODELS = ("ntm-lstm", "ntm-ff", "dnc-lstm", "dnc-ff", "lstm", "lstm-matched")
SHELL_COMMANDS = [command for command in main.COMMANDS if command != "check"]  # It needs a user's file.
COMMANDS = [*SHELL_COMMANDS, "figures"]
FACTOR, SEEDS = 10, 2
USUAL, HEADLINE = "usual", "headline"
PYTHON, SHELL = "python", "shell"

#: The commands that have each axis. Training and the claims choose their own lengths.
AXES = {
    "seeds": [command for command in COMMANDS if command != "settings"],
    "episodes": ["record", "evaluate", "ablate", "patch", "test", "compare", "report"],
    "length": ["show", "evaluate", "ablate", "patch", "compare", "report", "figures"],
    "locations": ["record", "show", "evaluate", "ablate", "patch", "test", "compare", "report", "figures"],
}
REFERENCE, REFERENCE_SEEDS = ("copy", "ntm-lstm"), 10
#: The tasks and models that are grown along each axis.
COVER = {
    "seeds": [REFERENCE],
    "episodes": [("copy", "ntm-ff"), ("recall", "lstm-matched"), ("ngrams", "ntm-lstm"), ("copy-series", "dnc-ff")],
    "length": [("copy", "ntm-lstm"), ("repeat-copy", "ntm-ff"), ("sort", "lstm"), ("queue", "dnc-lstm")],
    "locations": [("copy", "ntm-lstm"), ("sort", "ntm-ff"), ("stack", "ntm-lstm")],
}


class Case(NamedTuple):
    command: str
    task: str
    model: str
    interface: str = PYTHON
    seeds: int = SEEDS
    axis: str = USUAL  # The one that is ten times its usual size.
    line: str = ""  # A headline, as it is typed.

    def __str__(self) -> str:
        grown = f", {self.axis} × {FACTOR}" if self.axis in AXES else ""
        return self.line or f"{self.command} {self.task} {self.model}, {self.interface}, {self.seeds} seeds{grown}"

    def factor(self, axis: str) -> int:
        return FACTOR if axis == self.axis else 1

    @property
    def is_possible(self) -> bool:
        """Some tasks have no claim to test, or none for that kind of memory."""
        claims = claims_about(self.task).values() if self.command == "test" else None
        return claims is None or any(claim.memory in ("", self.model.partition("-")[0]) for claim in claims)

    def grown(self, axis: str) -> Case:
        return self._replace(axis=axis, seeds=self.seeds * (FACTOR if axis == "seeds" else 1))


def _headline(line: str, task: str = "copy") -> Case:
    return Case(line.split()[0], task, "ntm-lstm", SHELL, REFERENCE_SEEDS, HEADLINE, line)


COMPILING = _headline("record copy --seeds 10 --name compiling")  # It starts with an empty cache of compiled code.
FORMING = _headline("record copy --seeds 10 --checkpoints 20 --episodes 0 --name forming")
ALL_CHECKPOINTS = _headline("test recordings/copy/forming --checkpoint all")  # It needs FORMING.
HEADLINES = [
    _headline("record copy --seeds 10"),
    COMPILING,
    _headline("record copy --seeds 10 --model dnc-lstm")._replace(model="dnc-lstm"),
    _headline("--help")._replace(command="settings"),
    _headline("patch published/copy/ntm-lstm read_weights memory controller"),
    *(_headline(f"test published/{task}/ntm-lstm", task) for task in PAPER_TASKS),
    _headline("test published/copy/dnc-lstm")._replace(model="dnc-lstm"),
    *(_headline(f"decompile published/{task}/ntm-lstm", task) for task in PAPER_TASKS),
    FORMING,
    ALL_CHECKPOINTS,
    _headline("compare published/copy"),
    _headline("report published/copy --programs 0"),
]


def plan(
    commands: Collection[str], tasks: Collection[str], models: Collection[str], axes: Collection[str], cross: bool
) -> list[Case]:
    """The cases of these kinds, each once. A grown case brings the one that it is measured against."""
    cases = dict.fromkeys(case for case in _along(axes, cross) if case.is_possible)
    return [case for case in cases if case.command in commands and case.task in tasks and case.model in models]


def _along(axes: Collection[str], cross: bool) -> Iterator[Case]:
    """Those on one recording at one size come together, with `figures` after the analyses that it draws."""
    every_pair = list(product(TASKS, MODELS))
    if USUAL in axes:
        yield from (Case(command, *pair) for pair in every_pair for command in COMMANDS)
    for axis in (axis for axis in AXES if axis in axes):
        for task, model in every_pair if cross else COVER[axis]:
            if axis == "locations" and model.startswith("lstm"):
                continue
            usual = [Case(command, task, model) for command in AXES[axis]]
            if axis == "seeds":
                usual = [case._replace(seeds=REFERENCE_SEEDS) for case in usual]
            if axis == "seeds" and (task, model) == REFERENCE:
                yield from (Case(command, task, model, PYTHON, REFERENCE_SEEDS) for command in COMMANDS)
                yield from (Case(command, task, model, SHELL, REFERENCE_SEEDS) for command in SHELL_COMMANDS)
            yield from usual
            yield from (case.grown(axis) for case in usual)
    if HEADLINE in axes:
        yield from HEADLINES
