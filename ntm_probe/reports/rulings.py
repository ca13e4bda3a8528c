"""The verdicts on the claims, in words. Where seeds do not do as a claim says, the words say what they do instead."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from ntm_probe import statistics
from ntm_probe.claims.claim import Claim
from ntm_probe.claims.verdicts import meaning
from ntm_probe.reports.blocks import Judgement, Text
from ntm_probe.reports.results import TaskResults
from ntm_probe.wording import briefly, counted, listing, the

#: From the worst news for a claim to the best, and then no news.
REFUTED, INCONCLUSIVE, TOO_FEW, SUPPORTED, NO_EVIDENCE, LEFT_OUT = BADGES = (
    "refuted",
    "inconclusive",
    "too few seeds",
    "supported",
    "no evidence",
    "left out",
)


class Ruling(NamedTuple):
    """One verdict on a claim, for all the recordings that get it."""

    line: Text
    is_contrary: bool = False  # The claim is refuted, or most seeds do something else.


def badge(row: Mapping[Any, Any]) -> str:
    """The verdict in a row of `test`, with its reasons for being inconclusive told apart."""
    if not row["seeds"]:
        return NO_EVIDENCE
    return TOO_FEW if row["seeds"] < statistics.seeds_needed() else row["verdict"]


def mechanism_judgements(results: TaskResults, only_contrary: bool = False) -> list[Judgement]:
    """The claims about one model at a time."""
    judgements = []
    for claim in results.claims:
        lines = [one.line for one in _rulings(claim, results) if one.is_contrary or not only_contrary]
        if lines:
            judgements.append(Judgement(claim.statement, claim.where, lines))
    return judgements


def comparison_judgements(results: TaskResults, only_contrary: bool = False) -> list[Judgement]:
    """The claims that compare models."""
    table = results.comparison_claims
    if table is None:
        return []
    judgements = []
    for statement, rows in table[table["verdict"].eq(REFUTED) | (not only_contrary)].groupby("statement", sort=False):
        lines = [_pairs_line(str(verdict), own, results) for verdict, own in rows.groupby("verdict")]
        judgements.append(Judgement(str(statement), "", sorted(lines, key=lambda line: BADGES.index(line.verdict))))
    return judgements


def claims_sentence(results: TaskResults) -> str:
    """How the claims about the mechanism fare as a whole. One recording is enough to refute a claim."""
    badges = [
        {one.line.verdict for one in _rulings(claim, results)} - {NO_EVIDENCE, LEFT_OUT} for claim in results.claims
    ]
    tested = [own for own in badges if own]
    if not tested:
        return ""
    claims = f"{the(len(tested), 'claim')} about the mechanism"
    if all(own == {TOO_FEW} for own in tested):
        return f"The seeds are too few for a verdict on {claims}."
    supported = sum(SUPPORTED in own and own <= {SUPPORTED, TOO_FEW} for own in tested)
    refuted = sum(REFUTED in own for own in tested)
    counts = {"supported": supported, "refuted": refuted, "undecided": len(tested) - supported - refuted}
    parts = [f"{count} {'is' if count == 1 else 'are'} {word}" for word, count in counts.items() if count]
    if len(parts) == 1:
        (word,) = (word for word, count in counts.items() if count)
        return f"{claims.capitalize()} {'is' if len(tested) == 1 else 'are'} {word}."
    return f"Of {claims}, {listing(parts)}."


def _rulings(claim: Claim, results: TaskResults) -> list[Ruling]:
    groups: dict[tuple[str, bool, str], dict[str, pd.DataFrame]] = {}  # Each recording's counted seeds.
    for one in results.models:
        if claim.name in one.left_out:
            groups.setdefault((LEFT_OUT, False, one.left_out[claim.name]), {})[one.name] = pd.DataFrame()
        elif one.examination and claim.name in one.examination.claims:
            (row,) = one.examination.table.query("claim == @claim.name").to_dict("records")
            is_contrary = row["seeds_supporting"] < row["seeds"] / 2
            remark = (claim.decided_in_advance(one.model_set.model) or "") if row["seeds"] else row["reason"]
            seeds = one.examination.seeds.query("claim == @claim.name and counted")
            groups.setdefault((badge(row), is_contrary, remark), {})[one.name] = seeds
    rulings = [
        Ruling(_line(claim, verdict, results.names(list(seeds)), pd.concat(seeds.values()), remark), is_contrary)
        for (verdict, is_contrary, remark), seeds in groups.items()
    ]
    return sorted(rulings, key=lambda ruling: BADGES.index(ruling.line.verdict))


def _line(claim: Claim, verdict: str, names: str, seeds: pd.DataFrame, remark: str) -> Text:
    if seeds.empty:
        return Text(f"For {names}.", verdict=verdict, aside=remark)
    sentences = [f"In {names}, it holds in {seeds['supports'].sum()} of {counted(len(seeds), 'seed')}."]
    for place, (mechanism, count) in enumerate(seeds["mechanism"][~seeds["supports"]].value_counts().items()):
        opening = f"In {count} more" if place else f"Instead, in {counted(count, 'seed')}"
        sentences.append(f"{opening}, {meaning(claim, str(mechanism))}.")
    if remark:
        remark = f"The settings decide this in advance, so there is no verdict. {remark}"
    elif verdict == TOO_FEW and len(seeds) >= statistics.seeds_needed():
        remark = f"A verdict takes {statistics.seeds_needed()} seeds in one recording."
    return Text(" ".join(sentences), verdict=verdict, aside=remark)


def _pairs_line(verdict: str, rows: pd.DataFrame, results: TaskResults) -> Text:
    pairs = [f"{results.label(a)} against {results.label(b)}" for a, b in zip(rows["a"], rows["b"], strict=True)]
    reason = rows["reason"].iloc[0] if verdict != SUPPORTED and len(rows) == 1 else ""
    return Text(f"For {briefly(pairs, f'{len(pairs)} pairs of recordings')}.", verdict=verdict, aside=reason)
