"""Fits what a draft returns. That moves no head, so one run serves to try every answer at every step."""

from collections.abc import Iterable

import numpy as np

from ntm_probe.programs.experiments import TOLERANCE
from ntm_probe.programs.search.drafts import ANSWER, MOVE_READER, NOTE, Draft, Part
from ntm_probe.programs.search.runner import Runner, is_value
from ntm_probe.programs.search.trees import Evidence

TRIAL_STEPS = 6000
INTACT, WRONG = 8, 1  # What a right intact answer gains and a wrong one in a trial costs, where a right one gains 1.
PRICES = (0.008, 0.002)  # The share of the gains that a unit of cost must bring.


def with_plain_answer(runner: Runner, draft: Draft) -> Draft:
    """The draft with the one answer that gives most of the network's intact outputs."""
    answers = runner.printer.vocabulary.answers(draft.heads(MOVE_READER), draft.storing())
    steps, run, said = runner.watch(_noting(draft, answers), {}, runner.some_trials(0))
    right = np.abs(said - runner.cases.output[run, steps.step, None]) <= TOLERANCE
    times_right = (right & is_value(said))[runner.experiments.scored[run, steps.step]].sum(0)
    return draft.with_rule(Part(ANSWER), list(answers)[times_right.argmax()])


def fit_answers(runner: Runner, draft: Draft) -> tuple[list[Draft], Evidence]:
    """The draft with the answers that best give the network's outputs, from coarse to fine, and the evidence."""
    variables, vocabulary, readers = runner.printer.variables, runner.printer.vocabulary, draft.heads(MOVE_READER)
    answers = vocabulary.answers(readers, draft.storing())
    guards = vocabulary.final_guards(readers)
    steps, run, said = runner.watch(_noting(draft, answers), guards, runner.some_trials(TRIAL_STEPS))
    variables.add_countdowns(steps, [guard for head in readers for guard in vocabulary.cell_guards(f"last{head}")])
    guards, truth = variables.with_guards(steps)

    kind, outputs = runner.cases.step_kind[steps.episode, steps.step], runner.cases.output
    scored, did = kind >= 0, outputs[run, steps.step]
    said, did, is_intact = said[scored], did[scored, None], steps.is_intact[scored, None]
    right = is_value(said) & (np.abs(said - did) <= TOLERANCE)

    # An intact step needs an answer, above all if it is of a rare kind. A changed one says most about the mechanism.
    rarity = np.sqrt(runner.outputs.max() / runner.outputs)[kind[scored], None]
    is_changed = np.abs(did - outputs[steps.episode, steps.step][scored, None]) > TOLERANCE
    gains = np.where(is_intact, INTACT * rarity, 1 + 3 * is_changed) * right - WRONG * (
        ~is_intact & ~right & is_value(said)
    )
    evidence = Evidence(guards, truth[scored], answers, gains)
    rules = dict.fromkeys(evidence.fit(price * gains.max(1).sum()) for price in PRICES)
    runner.steps_run += len(PRICES) * evidence.fitting_steps
    return [draft.with_rule(Part(ANSWER), rule) for rule in rules], evidence


def _noting(draft: Draft, answers: Iterable[str]) -> Draft:
    return draft.with_rule(Part(NOTE), "\n".join(f"note_answer({answer})" for answer in answers))
