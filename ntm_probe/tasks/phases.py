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
