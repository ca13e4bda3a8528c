"""The README's table: which of the paper's claims hold, and does that depend on the controller or the recipe?"""

from cells import GENERAL, NTM_FF, NTM_LSTM, PAPER, PAPER_TASKS, Cell
from shelf import NOTHING, publish

import ntm_probe

COLUMNS = {"`ntm-lstm`": NTM_LSTM, "`ntm-ff`": NTM_FF, "General recipe": GENERAL, "Paper's recipe": PAPER}


def ruling(cell: Cell | None, claim: ntm_probe.Claim) -> str:
    """Such as `**refuted** 1/30: waits`. The commonest mechanism is named if it is not the claim's own."""
    if cell is None:
        return NOTHING
    seeds = cell.findings().query("claim == @claim.name and counted")
    if seeds.empty:
        return "no evidence"
    verdict, commonest = seeds["verdict"].iloc[0], seeds["mechanism"].mode()[0]
    shown = verdict if verdict == "inconclusive" else f"**{verdict}**"
    return f"{shown} {seeds['supports'].sum()}/{len(seeds)}" + (
        f": {commonest}" if commonest != claim.mechanism else ""
    )


rows = [
    {"Claim": f"`{name}`", "The paper says": claim.statement}
    | {column: ruling(cells.get(task), claim) for column, cells in COLUMNS.items()}
    for task in PAPER_TASKS
    for name, claim in ntm_probe.claims_about(task).items()
    if not claim.memory  # Those about the DNC are in its own page.
]
publish("README.md", "verdicts", rows)
