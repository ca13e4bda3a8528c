"""When each mechanism formed, in words. It formed between the last snapshot that lacks it and the next one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.claims.claim import NO_EVIDENCE, OTHER, Claim
from ntm_probe.claims.verdicts import meaning
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.results import ModelResults, TaskResults


class Onset(NamedTuple):
    """A mechanism, with medians over the seeds that end with it."""

    claim: Claim
    mechanism: str
    after: float  # Sequences of training. NaN if the first snapshot has it already.
    by: float

    def __str__(self) -> str:
        if np.isnan(self.after):
            return f"by {self.by:,.0f} sequences"
        return f"between {self.after:,.0f} and {self.by:,.0f} sequences"


def formation_findings(results: TaskResults) -> list[Text]:
    """A line for each mechanism, and one for the recordings in which none forms."""
    by_mechanism: dict[tuple[str, str], dict[str, Onset]] = {}
    for one in results.models:
        for onset in onsets(one):
            by_mechanism.setdefault((onset.claim.name, _what(onset)), {})[results.label(one.name)] = onset
    lines = [
        Text(f"{what} In the median seed, this forms {_when(found)}.", f"{claim}:")
        for (claim, what), found in by_mechanism.items()
    ]
    if unformed := [one.name for one in results.models if one.formation and not onsets(one)]:
        lines.append(Text(f"In {results.names(unformed)}, no named mechanism has formed by the last snapshot."))
    return lines


def formation_sentence(results: TaskResults) -> str:
    """For the first mechanism of each recording. Empty if none has one."""
    found = {results.label(one.name): onset for one in results.models for onset in onsets(one)[:1]}
    return f"The median seed's mechanism forms {_when(found)}." if found else ""


def _when(found: dict[str, Onset]) -> str:
    """In each recording; of more than two, in the earliest and the latest."""
    times = [f"{found[name]} in {name}" for name in sorted(found, key=lambda name: found[name].by)]
    if len(times) > 2:
        return f"at the earliest {times[0]}, and at the latest {times[-1]}"
    return ", and ".join(times)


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
            found.append(Onset(claim, mechanism, own["after"].median(skipna=False), own["by"].median()))
    return found


def _last_change(snapshots: pd.DataFrame) -> dict[str, object]:
    """One seed's final mechanism, and the snapshots on each side of its last change."""
    sequences, mechanisms = snapshots["sequences"], snapshots["mechanism"]
    final = mechanisms.iloc[-1]
    after = sequences[mechanisms != final].max()  # NaN if it never changed.
    since = sequences if pd.isna(after) else sequences[sequences > after]
    return {"mechanism": final, "after": after, "by": since.min()}


def _what(onset: Onset) -> str:
    if onset.claim.is_supported_by(onset.mechanism):
        return f"“{onset.claim.statement}”"
    return f"{meaning(onset.claim, onset.mechanism)}."
