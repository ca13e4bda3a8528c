"""The mechanism that each claim about recall must find in each script."""

from tests.claim_cases.case import Case, Flip

CASES = [
    Case("recall-lookup", "scripted-lookup", "lookup-and-shift"),
    Case("recall-lookup", "scripted-third-vector", "lookup-and-shift", episodes=16),
    Case("recall-lookup", "scripted-induction", "lookup-and-shift", episodes=16),
    Case("recall-lookup", "scripted-pairs", "pairs"),
    Case("recall-lookup", "scripted-index", "controller"),
    Case("recall-digest", "scripted-lookup", "digest"),
    Case("recall-digest", "scripted-running-digest", "digest"),
    Case("recall-digest", "scripted-third-vector", "partial-match"),
    Case("recall-digest", "scripted-induction", "induction"),
    Case("recall-digest", "scripted-votes", "votes", {"noise": 0}),  # Noise breaks its ties, and a decoy may win.
    Case("recall-digest", "scripted-index", "controller"),
    Case("recall-flag", "scripted-lookup", "written-at-flag"),
    Case("recall-flag", "scripted-lookup", "running-digest", {"dial": 1}),
    Case("recall-flag", "scripted-third-vector", "no-digest"),
    Case("recall-flag", "scripted-pairs", "other"),  # It writes each key a whole item late.
]

FLIPS = [
    Flip("recall-lookup", "scripted-pairs", {0.25: "lookup-and-shift", 0.3: "other", 0.6: "pairs"}),
    Flip("recall-lookup", "scripted-index", {0.3: "lookup-and-shift", 0.35: "other", 0.6: "controller"}),
    Flip("recall-lookup", "scripted-held-items", {0.25: "lookup-and-shift", 0.3: "other", 0.6: "controller"}),
    Flip("recall-digest", "scripted-third-vector", {0.5: "digest", 0.67: "partial-match"}),
    Flip("recall-digest", "scripted-induction", {0.15: "digest", 0.25: "induction"}),
    Flip("recall-digest", "scripted-votes", {0.2: "digest", 0.3: "votes"}),
    Flip("recall-digest", "scripted-index", {0.25: "digest", 0.4: "other"}),
    Flip("recall-flag", "scripted-running-digest", {0.25: "written-at-flag", 0.4: "running-digest"}),
    Flip("recall-flag", "scripted-lookup", {0.001: "written-at-flag", 0.02: "running-digest"}),
]
