"""A report's first screen: its results in plain sentences."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.scores import FEW_WRONG, TINY_BITS, has_answers, spell
from ntm_probe.analysis.sizes import is_beyond_training
from ntm_probe.claims.claim import Claim
from ntm_probe.claims.verdicts import meaning
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.differences import between_models, between_settings
from ntm_probe.reports.export import cell_text
from ntm_probe.reports.study import Dossier, Study, time_to_solve
from ntm_probe.reports.wording import MOST_LISTED, briefly, counted, listing, percent
from ntm_probe.tasks.task import highest

NOTABLE_BITS = 1.0  # Where cost is the only measure, a removal that costs less in a sequence is not worth a mention.
MECHANISM_WORDS = {
    "shift": "shifting",
    "sharpen": "sharpening",
    "content": "content look-up",
    "previous": "the last weighting",
    "location": "location addressing",
    "erase": "erasing",
    "memory": "the memory",
    "recurrence": "the controller's own state",
}


class Finding(NamedTuple):
    topic: str
    anchor: str
    lines: list[Text]


def findings(study: Study) -> list[Finding]:
    """What a grid shows comes first, since that is why it was recorded."""
    topics = [
        ("Settings", "comparison", between_settings(study)),
        ("Learning", "learning", _learning(study)),
        ("Generalisation", "generalisation", _generalisation(study)),
        ("Comparison", "comparison", between_models(study)),
        ("Ablations", "ablations", _ablations(study)),
        ("The paper's claims", "claims", _claims(study)),
    ]
    return [Finding(topic, study.anchor(place), lines) for topic, place, lines in topics if lines]


def _names(names: list[str], study: Study) -> str:
    total = len(study.dossiers)
    if len(names) == total > 2:
        return f"all {total} recordings"
    return briefly([*map(study.label, names)], f"{len(names)} of the {total} recordings")


def _learning(study: Study) -> list[Text]:
    unit = "above Bayes" if study.task.score == "excess_cost" else "per sequence"

    def outcome(dossier: Dossier) -> str:
        seeds, name = dossier.seeds, study.label(dossier.name)
        solved = f"{name} solves the task in {seeds['solved'].sum()} of {counted(len(seeds), 'seed')}"
        if not dossier.is_trained:
            return f"{solved}, as a program that needs no training."
        time, (cost, sequences) = time_to_solve(seeds), seeds[[study.task.score, "sequences"]].median()
        ending = f"; its median seed ends at {cell_text(cost)} bits {unit}"
        if np.isinf(time):
            return f"{solved}{ending}, after {sequences:,.0f} sequences, and might do better with more."
        return f"{solved}, after a median of {time:,.0f} sequences{ending * bool(cost >= TINY_BITS)}."

    seeds = pd.concat([one.seeds for one in study.dossiers])
    lines = [outcome(dossier) for dossier in study.dossiers]
    if len(lines) > MOST_LISTED:
        best, *_, worst = sorted(
            study.dossiers,
            key=lambda one: (
                -one.seeds["solved"].mean(),
                time_to_solve(one.seeds),
                one.seeds[study.task.score].median(),
            ),
        )
        overall = f"Over {len(lines)} recordings, {seeds['solved'].sum()} of {len(seeds)} seeds solve the task."
        lines = [f"{overall} At best, {outcome(best)}", f"At worst, {outcome(worst)}"]
        if seeds["solved"].all() and all(one.is_trained for one in study.dossiers):
            low, high = (f"{time_to_solve(one.seeds):,.0f} in {study.label(one.name)}" for one in (best, worst))
            lines = [f"{overall} The median number of sequences that it takes is from {low} to {high}."]
    terms = f"Solved means under {study.bar:g} bit{'s' * (study.bar != 1)} {unit}."
    if restarted := int((seeds["attempts"] > 1).sum()):
        terms += f" Training stalled and began again in {counted(restarted, 'seed')}; times include every attempt."
    return [*map(Text, lines[:-1]), Text(lines[-1], aside=terms)]


def _generalisation(study: Study) -> list[Text]:
    table, ranges, by_bits = study.evaluation, study.task.training_sizes, has_answers(study.task)
    table = table if "recording" in table else table.assign(recording=study.dossiers[0].name)
    sizes = max(table[list(ranges)].to_dict("records"), key=lambda one: np.prod(list(one.values())))
    rows = table[(table[list(sizes)] == list(sizes.values())).all(axis=1)]
    by_name = rows.groupby("recording", sort=False)["wrong_share" if by_bits else study.task.score]
    medians, parts = by_name.median(), {}
    for name, seeds in by_name:
        parts[name] = f"{cell_text(medians[name])} bits in {study.label(name)}"
        if by_bits:
            good = f"{(seeds < FEW_WRONG).sum()} of {counted(len(seeds), 'seed')} under {FEW_WRONG:.0%}"
            parts[name] = f"{percent(medians[name])} in {study.label(name)} ({good})"
    best, worst = medians.sort_values().index[[0, -1]]
    found = f"from {parts[best]} to {parts[worst]}" if len(parts) > MOST_LISTED else listing(parts.values())
    trained = spell(highest(ranges))
    where = f"At {spell(sizes)}" + f" (trained up to {trained})" * is_beyond_training(study.task, sizes)
    what, aside = ("share of wrong bits", "Guessing gives 50%.") if by_bits else ("cost above Bayes", "")
    needed = study.task.rows_needed(sizes)
    if cramped := [one.name for one in study.dossiers if 0 < one.cohort.locations < needed]:
        aside += f" The paper's algorithm would fill {needed:,} locations, more than there are in "
        aside += f"{_names(cramped, study)}."
    return [Text(f"{where}, the median seed's {what} is {found}.", aside=aside.strip())]


def _ablations(study: Study) -> list[Text]:
    """What all the recordings rely on, and then what each relies on besides."""
    tables = {one.name: one.ablations for one in study.dossiers if one.ablations is not None}
    needs = {name: _reliance(table) for name, table in tables.items() if table["seeds"].any()}
    shared = [part for part in next(iter(needs.values()), []) if all(part in own for own in needs.values())]
    groups = {tuple(shared): list(needs)} if shared else {}
    for name, own in needs.items():
        if (extra := tuple(part for part in own if part not in shared)) or not shared:
            groups.setdefault(extra, []).append(name)

    def sentence(parts: tuple[str, ...], names: list[str]) -> str:
        if not parts:
            return f"In {_names(names, study)}, no single removal clearly does harm."
        also = "also " * (bool(shared) and list(parts) != shared)
        return f"In {_names(names, study)}, it {also}does harm to remove {listing(parts, 'or')}."

    lines = [sentence(*group) for group in list(groups.items())[:MOST_LISTED]]
    if others := sum(map(len, list(groups.values())[MOST_LISTED:])):
        lines.append(f"The pattern differs in {counted(others, 'more recording')}.")
    if unsolved := [name for name in tables if name not in needs]:
        lines.append(f"In {_names(unsolved, study)}, no seed solves the task, so ablations say nothing.")
    if untested := [name for name in needs if _has_too_few_seeds(tables[name])]:
        lines.append(f"Too few seeds are solved for a test in {_names(untested, study)}, so this goes by the median.")
    return [*map(Text, lines)]


def _has_too_few_seeds(ablations: pd.DataFrame) -> bool:
    return bool(statistics.too_few_seeds(int(ablations["seeds"].max()), tests=ablations["ablation"].nunique()))


def _reliance(table: pd.DataFrame) -> list[str]:
    """Each mechanism whose removal does harm, with the size at which it first does, unless that is the first size."""
    prefix, notable = ("wrong_", FEW_WRONG) if "wrong_effect" in table else ("", NOTABLE_BITS)
    is_clear = _has_too_few_seeds(table) | (table[f"{prefix}p"] < statistics.ALPHA)
    table = table.assign(size=[spell(sizes) for sizes in table[table.attrs["sizes"]].to_dict("records")])
    harmful = table[is_clear & (table[f"{prefix}effect"] > notable)].drop_duplicates("ablation")
    return [
        MECHANISM_WORDS.get(name, name) + f" (at {size})" * (size != table["size"].iloc[0])
        for name, size in zip(harmful["ablation"], harmful["size"], strict=True)
    ]


def _claims(study: Study) -> list[Text]:
    examinations = {one.name: one.examination for one in study.dossiers if one.examination is not None}
    lines = []
    if examinations:
        table = pd.concat(one.table.assign(recording=name) for name, one in examinations.items())
        for name, claim in next(iter(examinations.values())).claims.items():
            by_verdict = table[table["claim"] == name].groupby("verdict")
            lines.append(_claim(claim.statement, {verdict: _tally(claim, rows, study) for verdict, rows in by_verdict}))
    if study.comparison_claims is not None:
        for statement, rows in study.comparison_claims.groupby("statement", sort=False):
            against = rows["a"].map(study.label) + " against " + rows["b"].map(study.label)
            pairs = {
                verdict: briefly(list(own), f"{len(own)} pairs of recordings")
                for verdict, own in against.groupby(rows["verdict"])
            }
            lines.append(_claim(statement, pairs))
    return lines


def _tally(claim: Claim, rows: pd.DataFrame, study: Study) -> str:
    """The recordings with one verdict, how many of their seeds agree, and what a refuted claim gives way to."""
    shares = [f"{row['seeds_supporting']} of {row['seeds']}" for row in rows.to_dict("records")]
    tally = f"holds in {briefly(shares, f'{rows.seeds_supporting.sum()} of their {rows.seeds.sum()}')} seeds"
    if not rows["seeds"].any():
        tally = "no seed could be tested" if rows["untested"].any() else "no solved seed"
    elif len(shares) > 1 == len(set(shares)):
        tally = f"holds in {shares[0]} seeds each"
    if 0 < rows["seeds"].max() < statistics.seeds_needed():
        tally += f", but a verdict takes {statistics.seeds_needed()}{' in one recording' * (len(rows) > 1)}"
    if (rows["verdict"] == "refuted").all() and rows["mechanism"].nunique() == 1:
        tally += f"; {meaning(claim, rows['mechanism'].iloc[0])}"
    return f"{_names(list(rows['recording']), study)} ({tally})"


def _claim(statement: str, subjects: Mapping[str, str]) -> Text:
    """`subjects` says, by verdict, what that verdict is on."""
    found = "; ".join(f"{verdict} for {subjects[verdict]}" for verdict in sorted(subjects, reverse=True))
    if len(subjects) > 1:
        return Text(statement, verdict="mixed", aside=f"{found[0].upper()}{found[1:]}.")
    ((verdict, subject),) = subjects.items()
    return Text(statement, verdict=verdict, aside=f"For {subject}.")
