"""The mechanism that each claim about repeat-copy must find in each script."""

from tests.claim_cases.case import Case

CASES = [
    Case("repeat-loop", "scripted-loop", "goto-loop"),
    Case("repeat-loop", "scripted-last-mark", "marked-last-item"),
    Case("repeat-loop", "scripted-copies", "copies"),
    Case("repeat-loop", "scripted-timer", "timed-loop"),
    Case("repeat-count", "scripted-loop", "loses-count"),
    Case("repeat-count", "scripted-copies", "keeps-count"),
    Case("repeat-count", "scripted-timer", "content-fails"),
]

FLIPS = []
