"""Which of the paper's claims hold of the published models? It also writes the table in the README."""

import re

import pandas as pd
from study import HERE, keep, published

import ntm_probe

examined = [ntm_probe.examine(published(task)) for task in ("copy", "repeat-copy", "recall", "ngrams", "sort")]
seeds = pd.concat([one.seeds for one in examined])
keep("verdicts", seeds[["claim", "seed", "solved", "mechanism", "score", "supports"]])

lines = ["| Claim | The paper says | Verdict | Found, in how many seeds |", "|---|---|---|---|"]
for row in pd.concat([one.table for one in examined]).itertuples():
    lines.append(f"| `{row.claim}` | {row.statement} | **{row.verdict}** | {row.mechanisms} |")
readme = HERE.parent / "README.md"
text = re.sub(r"\| Claim \|.*?\n\n", lambda _: "\n".join(lines) + "\n\n", readme.read_text("utf-8"), flags=re.DOTALL)
readme.write_text(text, "utf-8")
