"""The mechanism that each claim about sort must find in each script."""

from tests.claim_cases.case import Case

CASES = [
    Case("sort-linear", "scripted-linear", "linear"),
    Case("sort-linear", "scripted-buckets", "buckets"),
    Case("sort-linear", "scripted-selection", "selection"),
    Case("sort-linear", "scripted-neighbour", "selection-and-shift"),
]

FLIPS = []
