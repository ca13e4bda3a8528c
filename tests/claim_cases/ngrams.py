"""The mechanism that each claim about ngrams must find in each script."""

from tests.claim_cases.case import Case

CASES = [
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
]

FLIPS = []
