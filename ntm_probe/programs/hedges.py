"""The cases in which a program gives up: two guards that no intact run meets together, and after which it goes wrong.

A network that is pushed far enough does things that no short program does, as when it reads a blend of two cells.
"""

from __future__ import annotations

import numpy as np

from ntm_probe.programs.check import LATER, count_steps
from ntm_probe.programs.drafts import ANSWER, GIVE_UP, Draft, Part, size_of
from ntm_probe.programs.judge import Judge, Judged
from ntm_probe.programs.own_runs import OwnRuns
from ntm_probe.programs.trees import Path, negated

MOST = 3  # Cases in one program.
SHORTLIST = 400  # Pairs of guards whose effect is worked out in full.
RARE = 0.01  # The share of intact episodes that may meet a pair.


def with_hedges(judge: Judge, draft: Draft) -> Judged:
    """The draft, giving up wherever that raises its merit."""
    experiments, trials, episodes = judge.experiments, judge.telling, np.arange(len(judge.experiments.lengths))
    runs = OwnRuns(judge, draft, draft.rules[Part(ANSWER)], episodes, trials, of_writers=True)
    said = np.full((*runs.inside.shape, experiments.intact.output.shape[-1]), np.nan)
    said[runs.inside] = runs.program.as_outputs(runs.said)
    counts = count_steps(experiments, trials, said[len(episodes) :], said[judge.episode_of[trials]])
    before = np.pad(counts.cumsum(1), [(0, 0), (1, 0), (0, 0)])  # [trial, step, count], for the steps before that one.
    before[..., LATER] = before[:, -1:, LATER]
    wrong = judge.wrong_in(said[: len(episodes)])

    literals, truth = _literals(runs)
    run, step = np.nonzero(runs.inside)
    in_trial, every = ~runs.steps.is_intact, np.arange(len(trials))
    about_cells = [n for n, (guard, _) in enumerate(literals) if "cell" in guard or "last" in guard]
    intact, changed = (truth[part].astype(np.float32) for part in (~in_trial, in_trial))
    is_rare = intact[:, about_cells].T @ intact <= RARE * len(episodes)
    by_trial = np.zeros((len(literals), *counts.shape[:2]), bool)
    by_trial[:, run[in_trial] - len(episodes), step[in_trial]] = truth[in_trial].T

    def merit(ends: np.ndarray, size: float) -> float:
        return judge.merit(wrong, judge.kind_of[:, trials] @ before[every, ends], size)

    hedges: list[str] = []
    ends, source = np.full(len(trials), counts.shape[1]), judge.printer.source(draft)[0]  # Where each trial gives up.
    while len(hedges) < MOST:
        kept = before[every, ends]
        slopes = judge.kind_of[:, trials].T @ judge.slopes(wrong, judge.kind_of[:, trials] @ kept)
        saved = np.where(
            np.arange(counts.shape[1]) < ends[:, None], ((before[:, :-1] - kept[:, None]) * slopes[:, None]).sum(-1), 0
        )
        saved = saved[run[in_trial] - len(episodes), step[in_trial]].astype(np.float32)
        # The shortlist counts every step that meets a pair, though only the first can give up.
        own = changed[:, about_cells]
        promise = np.where(is_rare, (own * saved[:, None]).T @ changed / np.sqrt(own.T @ changed + 20), 0)
        options = {}
        for first, second in zip(*np.unravel_index(np.argsort(-promise, None)[:SHORTLIST], promise.shape), strict=True):
            if promise[first, second] > 0:
                meets = by_trial[about_cells[first]] & by_trial[second]
                pair = literals[second], literals[about_cells[first]]
                new = np.minimum(ends, np.where(meets.any(1), meets.argmax(1), ends))
                size = (
                    size_of(source)
                    + 0.5
                    + sum(_cost(guard, value, runs, draft) for guard, value in dict.fromkeys(pair))
                )
                options[pair] = merit(new, size), new
        best = max(options, key=lambda pair: options[pair][0], default=None)
        if best is None or options[best][0] <= merit(ends, size_of(source)):
            break
        ends = options[best][1]
        hedges.append(_condition(best))
        draft = draft.with_rule(Part(GIVE_UP), "\n".join(f"if {hedge}:\n    m.give_up()" for hedge in hedges))
        source = judge.printer.source(draft)[0]
    judge.steps_run += 3 * len(step) * (len(hedges) + 1)
    return judge.judge(draft)


def _literals(runs: OwnRuns) -> tuple[list[tuple[str, bool]], np.ndarray]:
    """Each guard and its opposite, with their truth [step, literal]. Of guards that are alike, the cheapest stays."""
    names = list(runs.guards)
    cheapest: dict[bytes, int] = {}
    packed = np.packbits(runs.truth ^ runs.truth[0], axis=0).T
    for index in np.argsort(list(runs.guards.values()), kind="stable").tolist():
        cheapest.setdefault(packed[index].tobytes(), index)
    truth = runs.truth[:, list(cheapest.values())]
    return [(names[index], value) for value in (True, False) for index in cheapest.values()], np.hstack([truth, ~truth])


def _cost(guard: str, value: bool, runs: OwnRuns, draft: Draft) -> float:
    """A variable or a mark that the draft does not have yet costs the lines that make it."""
    name = guard.split()[0].rpartition(".")[2]
    is_new = name not in draft.text() and name not in ("data", "written") and not guard.startswith("m.")
    return 0.3 * runs.guards[guard] + 0.1 * (not value) + is_new * (2.5 if name.startswith("var") else 0.4)


def _condition(pair: Path) -> str:
    return " and ".join(guard if value else negated(guard) for guard, value in dict.fromkeys(pair))
