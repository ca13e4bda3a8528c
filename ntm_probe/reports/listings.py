"""A seed's program beside its run in the explorer: the lines that ran at each step, and whether the two agree."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from ntm_probe.analysis.scores import has_answers
from ntm_probe.display import cell_text
from ntm_probe.programs.experiments import TOLERANCE
from ntm_probe.programs.program import Step
from ntm_probe.programs.results import Decompiled
from ntm_probe.tasks import Episodes


class Listing(NamedTuple):
    """Lines of text to show beside a run, such as a program's."""

    title: str
    lines: Sequence[str]
    active: Sequence[Sequence[int]]  # For each step, the indices of the lines to mark.
    notes: Sequence[str] = ()  # For each step, a sentence.
    caption: str = ""


def program_listing(
    seed: Decompiled, episode: Episodes, trace: xr.Dataset, rows: int, *, is_changed: bool = False
) -> Listing:
    """The seed's program on the one episode of `trace`. If that run `is_changed`, the program's is still intact."""
    assert seed.program is not None
    whose = "intact network" if is_changed else "network"
    title, caption = f"The {whose}'s program", f"It is faithful: under interventions, it changes as the {whose} does."
    if not seed.faithful:
        title, caption = "NOT the network's program", f"It is not faithful: {seed.fault}."
    steps = seed.program.trace(episode.input[0], episode.shown[0], rows)
    outputs, is_bits = trace["output"].values[0], has_answers(episode.task)
    notes = [
        _variables(step) + (_agreement(step.output, output, is_bits) if is_scored else "")
        for step, output, is_scored in zip(steps, outputs, episode.scored[0], strict=True)
    ]
    branches = [node for node in ast.walk(ast.parse(seed.program.source)) if isinstance(node, ast.If)]
    active = [_path_taken(step, branches) for step in steps]
    caption += " The marked lines run at this step; a condition is marked only if it holds."
    return Listing(title, seed.program.source.splitlines(), active, notes, caption)


def no_program(seed: Decompiled) -> Listing:
    """What stands in place of a best attempt, which would only be taken for the network's own."""
    return Listing("No faithful program was found", [], [], caption=f"The best attempt fails: {seed.fault}.")


def _path_taken(step: Step, branches: list[ast.If]) -> list[int]:
    """The indices of the lines that ran, without the conditions that were false."""
    false = {branch.lineno for branch in branches if branch.body[0].lineno not in step.lines}
    return [line - 1 for line in dict.fromkeys(step.lines) if line not in false]


def _variables(step: Step) -> str:
    values = ", ".join(f"m.{name} is {cell_text(value)}" for name, value in step.variables.items())
    return f"After this step, {values}. " if values else ""


def _agreement(program: np.ndarray, network: np.ndarray, is_bits: bool) -> str:
    if np.isnan(program).any():
        return "The program says nothing here."
    is_same = (program > 0.5) == (network > 0.5) if is_bits else np.abs(program - network) <= TOLERANCE
    if is_same.all():
        return "The network gives the program's output."
    return f"The network's output departs from the program's, in {(~is_same).sum()} of {is_same.size} channels."
