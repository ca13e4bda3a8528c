"""Lining up the steps of episodes of different sizes: the third output step of one is the third of the other.

Phases are given as codes [episode, step], as `Episodes.phase` holds them. A phase may recur, and its steps are then
counted over all its stretches, as the selectors `phase` and `step` count them.
"""

import numpy as np

from ntm_probe.tasks.episodes import PADDING

NO_MATCH = -1


def place_in_phase(phase: np.ndarray) -> np.ndarray:
    """[episode, step]: how many steps of the same phase came before.

    >>> place_in_phase(np.array([[0, 0, 1, 0, 1]]))
    array([[0, 1, 0, 2, 1]])
    """
    place = np.zeros(phase.shape, np.int64)
    for code in np.unique(phase):
        during = phase == code
        place[during] = during.cumsum(1)[during] - 1
    return place


def match_steps(phase: np.ndarray, other: np.ndarray, *, from_end: bool = False, hold_last: bool = False) -> np.ndarray:
    """[episode, step]: the step of the same episode of `other` that has the same place in the same phase.

    It is `NO_MATCH` in padding, and where the other's phase is too short, unless `hold_last` takes its last step there.
    `from_end` counts the places backwards from the end of the phase.

    >>> short, long = np.array([[0, 1, 0, 1]]), np.array([[0, 0, 0, 1, 1, 1]])
    >>> match_steps(short, long), match_steps(short, long, from_end=True)
    (array([[0, 3, 1, 4]]), array([[1, 4, 2, 5]]))
    >>> match_steps(long, short), match_steps(long, short, hold_last=True)
    (array([[ 0,  2, -1,  1,  3, -1]]), array([[0, 2, 2, 1, 3, 3]]))
    """
    if from_end:
        mirrored = match_steps(phase[:, ::-1], other[:, ::-1], hold_last=hold_last)[:, ::-1]
        return np.where(mirrored == NO_MATCH, NO_MATCH, other.shape[1] - 1 - mirrored)

    shape = len(phase), max(phase.max(), other.max(), 0) + 1, max(phase.shape[1], other.shape[1])
    steps = np.full(shape, NO_MATCH)  # [episode, phase, place]
    episode, step = np.nonzero(other != PADDING)
    steps[episode, other[episode, step], place_in_phase(other)[episode, step]] = step
    if hold_last:
        steps = np.maximum.accumulate(steps, -1)
    matched = steps[np.arange(len(phase))[:, None], phase, place_in_phase(phase)]
    return np.where(phase == PADDING, NO_MATCH, matched)


def match_answers(scored: np.ndarray, other: np.ndarray, other_steps: np.ndarray) -> np.ndarray:
    """[episode, step]: for each scored step, the one of `other` [episode, step] that gives the answer of that number.

    If `other` has more answers, the two go on in step after the last that both have, for all of its `other_steps`.

    >>> short, long = np.array([[False, True, False, False]]), np.array([[False, False, True, True]])
    >>> match_answers(short, long, np.array([4])), match_answers(long, short, np.array([2]))
    (array([[-1,  2,  3, -1]]), array([[-1, -1,  1, -1]]))
    """
    matched = match_steps(np.where(scored, 0, PADDING), np.where(other, 0, PADDING))
    last = scored.cumsum(1).argmax(1)[:, None]
    lead = np.take_along_axis(matched, last, 1) - last
    has_more = (other.sum(1) > scored.sum(1))[:, None] & scored.any(1, keepdims=True)
    step = np.arange(max(scored.shape[1], np.where(has_more, other_steps[:, None] - lead, 0).max()))
    matched = np.pad(matched, [(0, 0), (0, len(step) - scored.shape[1])], constant_values=NO_MATCH)
    return np.where(has_more & (step > last) & (step + lead < other_steps[:, None]), step + lead, matched)
