"""Is the DNC better than the NTM, and where? Do its own claims hold?"""

import pandas as pd
from cells import DNC, GENERAL, NTM_LSTM
from contests import contest
from shelf import kept, publish, tally

import ntm_probe

#: The NTM's own recipe for queue has a fifth of the DNC's units, so there it takes the general one, as the DNC does.
NTM = NTM_LSTM | {"queue": GENERAL["queue"]}


def reuse(task: str) -> pd.DataFrame:
    found = ntm_probe.compare_claims([DNC[task].recording(), NTM[task].recording()])
    return found.query("claim == 'only-dnc-reuses-rows'")[["claim", "verdict", "reason"]]


pairs = [(DNC[task], NTM[task]) for task in DNC]
rows = [
    {"Task": dnc.task, "Budgets: DNC, NTM": f"{dnc.budget:,}; {ntm.budget:,}"} | contest([(dnc, ntm)])[0]
    for dnc, ntm in pairs
]
publish("analyses/README.md", "dnc", rows)

rows = [
    {"Claim": f"`{claim}`", "Task": task, "Verdict": seeds["verdict"].iloc[0], "Evidence": tally(seeds["mechanism"])}
    for task in ("copy", "copy-series")
    for claim, seeds in DNC[task].findings().query("counted").groupby("claim", sort=False)
]
for task in ("copy-series", "queue", "stack"):
    (found,) = kept(f"reuse-{task}", lambda task=task: reuse(task)).itertuples()
    rows.append({"Claim": f"`{found.claim}`", "Task": task, "Verdict": found.verdict, "Evidence": found.reason})
publish("docs/dnc.md", "verdicts", rows)
