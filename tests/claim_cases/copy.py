"""The mechanism that each claim about copy must find in each script."""

from tests.claim_cases.case import Case, Flip

SMALL = {"locations": 48}
FORTY = {"locations": 40}  # Four times as many rows would still hold more than 130 items.

CASES = [
    Case("copy-array", "scripted-rewind", "array"),
    Case("copy-array", "scripted-buffer", "controller"),
    Case("copy-array", "scripted-chain", "linked-rows"),
    Case("copy-array", "scripted-split", "other"),
    Case("copy-array", "scripted-scratch", "other", SMALL),
    Case("copy-rewind", "scripted-rewind", "rewind"),
    Case("copy-rewind", "scripted-wait", "waits"),
    Case("copy-rewind", "scripted-anchor", "waits", SMALL),
    Case("copy-rewind", "scripted-hold", "held-by-content"),
    Case("copy-rewind", "scripted-split", "other", SMALL | {"dial": 0.625}),
    Case("copy-sharpening", "scripted-wait", "needed-when-long", {"confidence": 0.985}),
    Case("copy-sharpening", "scripted-rewind", "needed-at-every-length"),
    Case("copy-sharpening", "scripted-chain", "sharp-enough", SMALL),
    Case("copy-relative-shift", "scripted-rewind", "needed-at-every-length", SMALL),
    Case("copy-relative-shift", "scripted-chain", "content-chain", SMALL),
    Case("copy-capacity", "scripted-rewind", "memory-limit", {"locations": 20}),
    Case("copy-capacity", "scripted-buffer", "controller-limit", {"locations": 20}),
    Case("copy-capacity", "scripted-stride", "wastes-rows", {"locations": 16, "dial": 0.4}),
    Case("copy-capacity", "scripted-chain", "untested", {"locations": 16}),
]

FLIPS = [
    Flip("copy-array", "scripted-split", {0.25: "array", 0.375: "other", 0.625: "other", 0.75: "controller"}, SMALL),
    Flip("copy-array", "scripted-buffer", {0.125: "array", 0.175: "other"}, SMALL),
    Flip("copy-array", "scripted-stride", {0.15: "array", 0.3: "other"}, SMALL),
    Flip("copy-array", "scripted-scratch", {0.45: "array", 0.55: "other"}, SMALL),
    Flip("copy-rewind", "scripted-wait", {0.15: "rewind", 0.3: "other", 0.6: "other", 0.7: "waits"}, SMALL),
    Flip("copy-rewind", "scripted-hold", {0.15: "rewind", 0.3: "other", 0.4: "held-by-content"}, SMALL),
    Flip("copy-rewind", "scripted-split", {0.25: "rewind", 0.5: "other"}, SMALL),
    Flip(
        "copy-sharpening",
        "scripted-wait",
        {0.97: "needed-at-every-length", 0.98: "needed-when-long", 0.995: "needed-when-long", 0.998: "sharp-enough"},
        setting="confidence",
    ),
    Flip("copy-relative-shift", "scripted-chain", {0.8: "needed-at-every-length", 0.95: "content-chain"}, SMALL),
    Flip("copy-capacity", "scripted-quit", {0.9: "memory-limit", 0.91: "controller-limit"}, FORTY),
    Flip("copy-capacity", "scripted-stride", {0.1: "memory-limit", 0.15: "wastes-rows"}, FORTY),
]
