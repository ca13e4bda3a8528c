"""Which of the paper's claims hold of the published models? It also writes the table in the README."""

import re

import pandas as pd
from study import HERE, RECORDINGS, keep, published

import ntm_probe

TASKS = ("copy", "repeat-copy", "recall", "ngrams", "sort")
MODELS = ("ntm-lstm", "ntm-ff")

seeds, cells = [], {}
for task in TASKS:
    for model in MODELS:
        if (RECORDINGS / "published" / task / model).exists():
            examined = ntm_probe.examine(published(task, model))
            seeds.append(examined.seeds.assign(model=model))
            cells |= {(row.claim, model): f"**{row.verdict}**: {row.mechanisms}" for row in examined.table.itertuples()}
keep("verdicts", pd.concat(seeds)[["claim", "model", "seed", "solved", "counted", "mechanism", "score", "supports"]])

rows = [["Claim", "The paper says", *(f"`{model}`" for model in MODELS)], ["---"] * (2 + len(MODELS))]
for task in TASKS:
    for name, claim in ntm_probe.claims_about(task).items():
        if not claim.memory:  # Those about the DNC are in its own page.
            rows.append([f"`{name}`", claim.statement, *(cells.get((name, model), "–") for model in MODELS)])
table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
readme = HERE.parent / "README.md"
text = re.sub(r"\| Claim \|.*?\n\n", lambda _: table + "\n", readme.read_text("utf-8"), flags=re.DOTALL)
readme.write_text(text, "utf-8")
