"""The ground truth: which mechanism each claim must find in each scripted model, with and without noise.

The paper's mechanism means that the claim must be supported; any other, that it must be refuted.
"""

from typing import NamedTuple

NOISE = 0.05


class Case(NamedTuple):
    claim: str
    model: str
    mechanism: str
    settings: dict = {}  # Where they are not the script's defaults.


CASES = [
    # copy
    # repeat-copy
    # recall
    # ngrams
    # sort
]
