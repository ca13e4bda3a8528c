"""The mechanism that each claim about the DNC must find in each script."""

from tests.claim_cases.case import Case, Flip

SMALL, TWENTY = {"locations": 32}, {"locations": 20}

CASES = [
    Case("dnc-links", "scripted-links", "links", SMALL),
    Case("dnc-links", "scripted-keys", "content-chain", SMALL),
    Case("dnc-links", "scripted-held-copy", "controller", SMALL),
    Case("dnc-links", "scripted-held-copy", "other", SMALL | {"dial": 0.5}),
    Case("dnc-reuse", "scripted-free", "frees"),
    Case("dnc-reuse", "scripted-free", "never-reuses", {"dial": 1}),
    Case("dnc-reuse", "scripted-overwrite", "overwrites"),
    Case("dnc-reuse", "scripted-held-series", "controller"),
    Case("dnc-capacity", "scripted-links", "memory-limit", {"locations": 12}),
    Case("dnc-capacity", "scripted-blur", "links-blur", {"locations": 16}),
    Case("dnc-capacity", "scripted-held-copy", "controller-limit", {"locations": 16}),
    Case("copy-array", "scripted-links", "array", SMALL),  # Its writes are whole, so it takes the rows in order.
]

FLIPS = [
    Flip("dnc-links", "scripted-keys", {0.15: "links", 0.4: "other", 0.6: "content-chain"}, SMALL),
    Flip("dnc-links", "scripted-held-copy", {0.25: "links", 0.375: "other", 0.75: "controller"}, SMALL),
    Flip("dnc-reuse", "scripted-free", {0.15: "frees", 0.4: "other"}),
    Flip("dnc-reuse", "scripted-overwrite", {0.25: "frees", 0.5: "other", 0.8: "overwrites"}),
    Flip("dnc-capacity", "scripted-blur", {0.4: "memory-limit", 0.6: "links-blur"}, TWENTY),
]
