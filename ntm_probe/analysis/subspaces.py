"""`patch` with a `rank`: a learned subspace, scored on pairs that it has not met, beside its controls."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ntm_probe.analysis.model_sets import SeedModel
from ntm_probe.analysis.patch_pairs import DIRECTIONS, Pairs
from ntm_probe.analysis.patch_runs import PairRuns
from ntm_probe.analysis.patch_sweep import Sweep
from ntm_probe.analysis.subspace_search import Cell, learn_subspace, orthonormal, random_basis
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.plans import Plan
from ntm_probe.models.describe import untrained_twin
from ntm_probe.models.edits import project
from ntm_probe.models.machine import Machine
from ntm_probe.tasks.streams import Stream
from ntm_probe.wording import counted

RANDOM_SUBSPACES = 8
ENOUGH = 0.5  # Of the answer, of what the subspace restores, and of the variable's variance: see `finding`.


def searchable(model: Machine, hooks: Sequence[str], named: Sequence[str], rank: Any) -> list[str]:
    """The hook points to search. Of the whole state, those that have a range to keep are left out."""
    points = model.hooks
    if not isinstance(rank, Integral) or isinstance(rank, bool) or int(rank) < 1:
        raise ProbeError(f"rank must be a whole number from 1 up, not {rank!r}")
    chosen = [hook for hook in hooks if points[hook].range == "any" or hook in named]
    for hook in chosen:
        if points[hook].range != "any":
            raise ProbeError(f"{hook} is a {points[hook].range}, and a patch along a direction would leave that range")
        if int(rank) > (size := model.footprint.numbers([hook])):
            raise ProbeError(f"{hook} has {counted(size, 'number')}, so rank can be at most {size}, not {rank}")
    return chosen


def subspace_rows(
    member: SeedModel, fitted: Pairs, held_out: Pairs, hooks: Sequence[str], steps: Sequence[int], rank: int, plan: Plan
) -> Iterator[dict[str, Any]]:
    """A row for each step, hook point and direction."""
    sweeps = [Sweep(PairRuns(member.model, member.seed, pairs, plan)) for pairs in (fitted, held_out)]
    if untrained := untrained_twin(member.model, held_out.clean.task, member.seed):
        sweeps += [Sweep(PairRuns(untrained, member.seed, goal.pairs, plan), goal) for goal in sweeps]
    for step, *moments in zip(steps, *(sweep.moments(hooks, steps) for sweep in sweeps), strict=True):
        for hook in hooks:
            cells = [Cell(sweep, moment, hook) for sweep, moment in zip(sweeps, moments, strict=True)]
            shares, facts = _examine(rank, *cells)
            for index, direction in zip((1, 0), DIRECTIONS, strict=True):
                row: dict[str, Any] = {"hook": hook, "step": step, "rank": rank, "direction": direction}
                for name in "restored", "whole", "random", "untrained":
                    row[f"answer_{name}"], row[name] = shares[name][index]
                yield row | {"in_range": shares["in_range"][index, 0], **facts}


def _examine(rank: int, fitted: Cell, held_out: Cell, *untrained: Cell) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """What the subspace and each control restore, and what else is known of the subspace."""
    rng = Stream.NOISE.rng(0)
    basis, slope = _oriented(learn_subspace(fitted, rank, rng), fitted)
    change = project(held_out.difference, basis)
    shares = {
        "restored": held_out.restored(change),
        "whole": held_out.restored(held_out.difference),
        "random": held_out.restored(_along_random(held_out.difference, rank, rng)),
        "untrained": np.full((2, 2), np.nan),
        "in_range": held_out.restored(_in_range(change, held_out)),
    }
    if untrained:
        shares["untrained"] = untrained[1].restored_along(learn_subspace(untrained[0], rank, rng))
    r2 = _r2(held_out, basis[0])
    arrays = {"places": _places(fitted, basis[0]), "directions": basis.reshape(rank, *fitted.shape).numpy()}
    return shares, {"r2": r2, "slope": slope, "finding": finding(shares, r2), **arrays}


def finding(shares: dict[str, np.ndarray], r2: float) -> str | None:
    """`dormant` means that the patch works, but not by a path that the intact runs use (Makelov et al. 2023).

    Then the twins' real difference does not do the same, nor does the patch once it is kept to the range of such
    differences; or the intact runs do not vary along the subspace as the variable does.
    """
    restored, whole, in_range = (pd.Series(shares[name][:, 0]) for name in ("restored", "whole", "in_range"))
    if restored.isna().all():
        return None
    if restored.mean() < ENOUGH:
        return "not found"
    return "dormant" if min(whole.max(), in_range.max()) < ENOUGH * restored.max() or r2 < ENOUGH else "found"


def _along_random(difference: Tensor, rank: int, rng: np.random.Generator) -> Tensor:
    """The part of each row that lies in a random subspace. Several take turns, so that one run tries them all."""
    change = torch.zeros_like(difference)
    for turn in range(RANDOM_SUBSPACES):
        rows = slice(turn, None, RANDOM_SUBSPACES)
        change[rows] = project(difference[rows], random_basis(rank, difference.shape[1], rng))
    return change


def _in_range(change: Tensor, cell: Cell) -> Tensor:
    """The change, clipped along each principal axis of the twins' differences to the most that any pair differs."""
    if not cell.difference.any():
        return change
    axes = cell.main_differences()
    most = (cell.difference @ axes.T).abs().amax(0)
    return (change @ axes.T).clamp(-most, most) @ axes


def _oriented(basis: Tensor, cell: Cell) -> tuple[Tensor, float]:
    """The same subspace, with a first direction that rises with the variable; and how far it does for each unit."""
    variable = cell.variable
    if variable is None:
        return basis, np.nan
    _, which, counts = np.unique(variable, return_inverse=True, return_counts=True)
    rise = np.polyfit(variable, (cell.own @ basis.T).double().numpy(), 1, w=counts[which] ** -0.5)[0]
    if not cell.difference.any() or not rise.any():
        return basis, 0.0
    turn = orthonormal(torch.cat([torch.from_numpy(rise)[None].float(), torch.eye(len(basis))])[: len(basis)])
    return turn @ basis, float(np.linalg.norm(rise))


def _places(cell: Cell, direction: Tensor) -> np.ndarray | None:
    """[size]: where unpatched runs of each size lie along the direction, or NaN. A code is seldom evenly spaced."""
    variable = cell.variable
    if variable is None:
        return None
    means = pd.Series((cell.own @ direction).double().numpy()).groupby(variable).mean()
    return means.reindex(range(variable.max() + 1)).to_numpy()


def _r2(cell: Cell, direction: Tensor) -> float:
    """The share of the variance along the direction, in unpatched runs, that a line in the variable explains."""
    position = (cell.own @ direction).double().numpy()
    if cell.variable is None:
        return np.nan
    return float(np.corrcoef(cell.variable, position)[0, 1] ** 2) if np.ptp(position) else 0.0


def subspace_notes(table: pd.DataFrame, most: int = 10) -> list[str]:
    """For each hook point, a sentence about each of its best steps. The rows are those that count."""
    notes = []
    for hook, rows in table.groupby("hook", sort=False):
        columns = [f"answer_{name}" for name in ("restored", "whole", "random", "untrained")]
        medians = rows.groupby(["step", "seed"])[columns].mean().groupby("step").median()
        for step, (restored, whole, random, untrained) in medians.nlargest(most, columns[0]).sort_index().iterrows():
            findings = rows[rows.step == step].drop_duplicates("seed").finding
            sentence = (
                f"In {hook} at step {step}, a subspace of rank {rows['rank'].iloc[0]} is found in "
                f"{(findings == 'found').sum()} of {counted(len(findings), 'seed')}. It restores a median of "
                f"{restored:z.2f}, against {whole:z.2f} for the whole hook point and {random:z.2f} for a random one"
            )
            notes.append(f"{sentence}." if np.isnan(untrained) else f"{sentence}; untrained, {untrained:z.2f}.")
            if dormant := int((findings == "dormant").sum()):
                notes.append(f"In {counted(dormant, 'seed')} it works by a dormant path, which intact runs do not use.")
    return notes
