"""Tests between two cells, from their kept scores. The rules are those of `compare_claims`, which needs the weights."""

from typing import NamedTuple

from cells import Cell, wrong_beyond
from shelf import NOTHING, p_value

from ntm_probe import statistics
from ntm_probe.analysis.scores import TINY_BITS

QUESTIONS = ("Solves sooner", "Ends lower", "Generalises further")


class Answer(NamedTuple):
    estimate: statistics.Estimate
    null: float  # An effect below it favours the first cell.


def _answers(a: Cell, b: Cell) -> dict[str, Answer]:
    own, other = a.scores(), b.scores()
    sooner = statistics.time_ratio(own["sequences"], own["solved"], other["sequences"], other["solved"])
    answers = {QUESTIONS[0]: Answer(sooner, 1)}
    if abs(own["score"].median() - other["score"].median()) >= TINY_BITS:
        answers[QUESTIONS[1]] = Answer(statistics.unpaired(own["score"].to_numpy(), other["score"].to_numpy()), 0)
    if wrong_beyond(own).notna().all():
        further = statistics.unpaired(wrong_beyond(own).to_numpy(), wrong_beyond(other).to_numpy())
        answers[QUESTIONS[2]] = Answer(further, 0)
    return answers


def contest(pairs: list[tuple[Cell, Cell]]) -> list[dict[str, str]]:
    """For each pair, the winner on each question. The p-values are Holm-corrected over all the pairs."""
    answers = [_answers(a, b) for a, b in pairs]
    corrected = iter(statistics.holm([answer.estimate.p for pair in answers for answer in pair.values()]))
    return [
        dict.fromkeys(QUESTIONS, NOTHING)
        | {question: _winner(a, b, answer, next(corrected)) for question, answer in pair.items()}
        for (a, b), pair in zip(pairs, answers, strict=True)
    ]


def _winner(a: Cell, b: Cell, answer: Answer, p: float) -> str:
    """A winner that had the larger budget is in brackets, since it decides nothing."""
    shown = p_value(p)
    if p >= statistics.ALPHA:
        return f"undecided, {shown}"
    winner, loser = (a, b) if answer.estimate.effect < answer.null else (b, a)
    return f"(`{winner.model}`, {shown})" if winner.budget > loser.budget else f"`{winner.model}`, {shown}"
