"""When each mechanism formed, in words. It formed between the last snapshot that lacks it and the next one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.claims.claim import NO_EVIDENCE, OTHER, Claim
from ntm_probe.claims.verdicts import meaning
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.results import ModelResults, TaskResults
from ntm_probe.wording import counted


class Onset(NamedTuple):
    """A mechanism, with medians over the seeds that end with it."""

    claim: Claim
    mechanism: str
    seeds: int
    after: float  # Sequences of training. NaN if the first snapshot has it already.
    by: float

    def __str__(self) -> str:
        if np.isnan(self.after):
            return f"by {self.by:,.0f} sequences"
        return f"between {self.after:,.0f} and {self.by:,.0f} sequences"


def formation_findings(results: TaskResults) -> list[Text]:
    lines = []
    for one in results.models:
        name, found = results.label(one.name), onsets(one)
        lines += [Text(f"In {name}, this forms {onset}: {_what(onset)}", aside=_whose(onset)) for onset in found]
        if one.formation and not found:
            lines.append(Text(f"In {name}, no named mechanism has formed by the last snapshot."))
    return lines


def formation_sentence(results: TaskResults) -> str:
    """For the first claim's mechanism, in the recordings where it forms first and last."""
    found = [(onset, results.label(one.name)) for one in results.models for onset in onsets(one)[:1]]
    if not found:
        return ""
    (first, earliest), (last, latest) = (pick(found, key=lambda one: one[0].by) for pick in (min, max))
    if len(found) == 1:
        return f"In {earliest}, the median seed's mechanism forms {first}."
    if first.by == last.by:
        return f"The median seed's mechanism forms by {first.by:,.0f} sequences."
    return f"The median seed's mechanism forms first in {earliest}, {first}, and last in {latest}, {last}."


def onsets(one: ModelResults) -> list[Onset]:
    """For each claim, the commonest named mechanism at the end of training."""
    if one.formation is None:
        return []
    found = []
    for name, snapshots in one.formation.seeds.groupby("claim", sort=False):
        seeds = pd.DataFrame([_last_change(own) for _, own in snapshots.groupby("seed")])
        named = seeds[~seeds["mechanism"].isin([OTHER, *NO_EVIDENCE])]
        if len(named):
            mechanism = named["mechanism"].value_counts().index[0]
            own, claim = named[named["mechanism"] == mechanism], one.formation.claims[str(name)]
            found.append(Onset(claim, mechanism, len(own), own["after"].median(skipna=False), own["by"].median()))
    return found


def _last_change(snapshots: pd.DataFrame) -> dict[str, object]:
    """One seed's final mechanism, and the snapshots on each side of its last change."""
    sequences, mechanisms = snapshots["sequences"], snapshots["mechanism"]
    final = mechanisms.iloc[-1]
    after = sequences[mechanisms != final].max()
    return {"mechanism": final, "after": after, "by": sequences[~(sequences <= after)].min()}


def _what(onset: Onset) -> str:
    if onset.claim.is_supported_by(onset.mechanism):
        return f"“{onset.claim.statement}”"
    return f"{meaning(onset.claim, onset.mechanism)}."


def _whose(onset: Onset) -> str:
    return f"{onset.claim.name}, median of {counted(onset.seeds, 'seed')}."
