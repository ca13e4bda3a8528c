"""The mechanism that each claim about repeat copy must find in each script."""

from tests.claim_cases.case import Case, Flip

SMALL = {"locations": 48}

CASES = [
    Case("repeat-loop", "scripted-loop", "loop", SMALL),
    Case("repeat-loop", "scripted-last-mark", "loop", SMALL),
    Case("repeat-loop", "scripted-timer", "loop", SMALL),
    Case("repeat-loop", "scripted-copies", "copies", SMALL),
    Case("repeat-loop", "scripted-cache", "controller", SMALL),
    Case("repeat-goto", "scripted-loop", "goto-loop"),
    Case("repeat-goto", "scripted-last-mark", "marked-last-item"),
    Case("repeat-goto", "scripted-end-mark", "marked-last-item", SMALL),
    Case("repeat-goto", "scripted-timer", "timed-loop"),
    Case("repeat-goto", "scripted-timed-loop", "timed-loop", SMALL),
    Case("repeat-goto", "scripted-copies", "copies"),
    Case("repeat-count", "scripted-loop", "loses-count"),
    Case("repeat-count", "scripted-copies", "keeps-count"),
    Case("repeat-count", "scripted-timer", "content-fails"),
]

FLIPS = [
    Flip("repeat-loop", "scripted-cache", {0.25: "loop", 0.375: "other", 0.5: "other", 0.625: "controller"}, SMALL),
    Flip("repeat-goto", "scripted-timed-loop", {0.1: "goto-loop", 0.3: "other", 0.7: "timed-loop"}, SMALL),
    Flip("repeat-goto", "scripted-end-mark", {0.25: "goto-loop", 0.375: "other", 0.75: "marked-last-item"}, SMALL),
    Flip("repeat-count", "scripted-loop", {0.5: "loses-count", 0.6: "keeps-count"}, episodes=20),
    Flip("repeat-count", "scripted-timer", {0.2: "loses-count", 0.4: "content-fails"}, episodes=20),
]
