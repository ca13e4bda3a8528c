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
    # repeat-copy
    Case("repeat-loop", "scripted-loop", "goto-loop"),
    Case("repeat-loop", "scripted-last-mark", "marked-last-item"),
    Case("repeat-loop", "scripted-copies", "copies"),
    Case("repeat-loop", "scripted-timer", "timed-loop"),
    Case("repeat-count", "scripted-loop", "loses-count"),
    Case("repeat-count", "scripted-copies", "keeps-count"),
    Case("repeat-count", "scripted-timer", "content-fails"),
    # recall
    Case("recall-lookup", "scripted-lookup", "lookup-and-shift"),
    Case("recall-lookup", "scripted-running-digest", "lookup-without-flag"),
    Case("recall-lookup", "scripted-pairs", "pairs"),
    # ngrams
    Case("ngram-table", "scripted-counter", "row-per-context"),
    Case("ngram-table", "scripted-shared-rows", "shared-rows"),
    Case("ngram-table", "scripted-held-table", "controller"),
    Case("ngram-counter", "scripted-counter", "counter"),
    Case("ngram-counter", "scripted-leaky", "leaky-average"),
    Case("ngram-counter", "scripted-last-bit", "last-outcome"),
    Case("ngram-counter", "scripted-clock", "clock"),
    Case("ngram-counter", "scripted-held-table", "controller"),
    Case("ngram-bayes", "scripted-leaky", "above-bayes"),
    Case("ngram-bayes", "scripted-counter", "reaches-bayes"),
    # sort
    Case("sort-linear", "scripted-linear", "linear"),
    Case("sort-linear", "scripted-buckets", "buckets"),
    Case("sort-linear", "scripted-selection", "selection"),
    Case("sort-linear", "scripted-neighbour", "selection-and-shift"),
]
