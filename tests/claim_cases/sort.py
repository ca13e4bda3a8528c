"""The mechanism that each claim about sort must find in each script."""

from tests.claim_cases.case import Case, Flip

CASES = [
    Case("sort-linear", "scripted-linear", "linear"),
    Case("sort-linear", "scripted-buckets", "buckets"),
    Case("sort-linear", "scripted-selection", "selection"),
    Case("sort-linear", "scripted-neighbour", "selection-and-shift"),
]

FLIPS = [
    Flip("sort-linear", "scripted-buckets", {0.2: "linear", 0.25: "buckets"}),
    Flip("sort-linear", "scripted-buckets", {0.4: "linear", 0.6: "buckets"}, {"locations": 32}),
    Flip("sort-linear", "scripted-linear", {0.1: "linear", 0.2: "other"}),
    Flip("sort-linear", "scripted-scattered", {0.07: "linear", 0.1: "other"}),
]
