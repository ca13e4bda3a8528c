"""The mechanism that each claim about recall must find in each script."""

from tests.claim_cases.case import Case

CASES = [
    Case("recall-lookup", "scripted-lookup", "lookup-and-shift"),
    Case("recall-lookup", "scripted-running-digest", "lookup-without-flag"),
    Case("recall-lookup", "scripted-pairs", "pairs"),
]

FLIPS = []
