"""The mechanism that each claim about copy must find in each script."""

from tests.claim_cases.case import Case

CASES = [
    Case("copy-array", "scripted-rewind", "array"),
    Case("copy-array", "scripted-buffer", "controller"),
    Case("copy-array", "scripted-chain", "linked-rows"),
    Case("copy-array", "scripted-split", "other"),
    Case("copy-rewind", "scripted-rewind", "rewind"),
    Case("copy-rewind", "scripted-wait", "waits"),
    Case("copy-rewind", "scripted-hold", "held-by-content"),
    Case("copy-sharpening", "scripted-wait", "needed-when-long", {"confidence": 0.985}),
    Case("copy-sharpening", "scripted-rewind", "needed-at-every-length"),
    Case("copy-sharpening", "scripted-chain", "sharp-enough", {"locations": 48}),
    Case("copy-relative-shift", "scripted-rewind", "needed-at-every-length", {"locations": 48}),
    Case("copy-relative-shift", "scripted-chain", "content-chain", {"locations": 48}),
    Case("copy-capacity", "scripted-rewind", "memory-limit", {"locations": 48}),
    Case("copy-capacity", "scripted-buffer", "controller-limit", {"locations": 48}),
]

FLIPS = []
