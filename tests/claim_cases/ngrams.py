"""The mechanism that each claim about n-grams must find in each script."""

from tests.claim_cases.case import Case, Flip

HALF_LIFE_OF_FIVE = {"dial": 1 - 0.5 ** (1 / 5)}

CASES = [
    Case("ngram-table", "scripted-counter", "row-per-context"),
    Case("ngram-table", "scripted-shared-rows", "shared-rows"),
    Case("ngram-table", "scripted-held-table", "controller"),
    Case("ngram-counter", "scripted-counter", "counter"),
    Case("ngram-counter", "scripted-counter", "leaky-average", HALF_LIFE_OF_FIVE),
    Case("ngram-counter", "scripted-leaky", "leaky-average"),
    Case("ngram-counter", "scripted-window", "window"),
    Case("ngram-counter", "scripted-last-bit", "last-outcome"),
    Case("ngram-counter", "scripted-clock", "clock"),
    Case("ngram-counter", "scripted-held-table", "controller"),
    Case("ngram-bayes", "scripted-counter", "close-to-bayes", HALF_LIFE_OF_FIVE, 32),  # With 8, its interval holds 3.
    Case("ngram-bayes", "scripted-counter", "reaches-bayes", {"noise": 0}),  # Noise on its writes costs 0.02 bits.
    Case("ngram-bayes", "scripted-last-bit", "far-from-bayes"),
]

FLIPS = [  # With few episodes where the numbers do not depend on them.
    Flip("ngram-table", "scripted-shared-rows", {0: "row-per-context", 1 / 16: "shared-rows"}, episodes=8),
    Flip("ngram-table", "scripted-held-table", {0.25: "row-per-context", 0.35: "other"}, episodes=8),
    Flip("ngram-table", "scripted-late-write", {0.45: "row-per-context", 0.55: "other"}, episodes=8),
    Flip("ngram-table", "scripted-window", {0.75: "row-per-context"}, episodes=8),  # It writes back what it has read.
    Flip("ngram-counter", "scripted-counter", {0.025: "counter", 0.035: "leaky-average"}, episodes=8),
    Flip("ngram-counter", "scripted-window", {0.44: "counter", 0.47: "window"}, episodes=8),
    Flip("ngram-counter", "scripted-difference", {0.45: "counter", 0.55: "other"}, episodes=8),
    Flip("ngram-counter", "scripted-held-table", {0.25: "counter", 0.35: "other"}, episodes=8),
    Flip("ngram-bayes", "scripted-counter", {0.005: "reaches-bayes", 0.01: "close-to-bayes"}),
    Flip("ngram-bayes", "scripted-counter", {0.16: "close-to-bayes", 0.2: "other", 0.25: "far-from-bayes"}),
]
