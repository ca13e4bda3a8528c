"""A report's first screen: its results in plain sentences.

A difference is stated only where its corrected p is below 0.05. Where it is not, the sentence says "not clear", and
never that there is none.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.scores import is_beyond_training, spell
from ntm_probe.claims.claim import Claim
from ntm_probe.claims.verdicts import meaning
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.export import cell_text
from ntm_probe.reports.study import Dossier, Study

MOST_LISTED = 3  # Of more recordings, pairs or names than this, a sentence gives only some.
NOTABLE_BITS = 1.0  # A removal that costs less than this in a sequence is not worth a mention.
LONGEST_LISTING = 70  # In letters.
MOST_PATTERNS = 2  # Of what models rely on.
FEW_WRONG = 0.01  # The share of wrong bits below which a seed is counted as generalising.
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

Row = Mapping[str, Any]


class Finding(NamedTuple):
    topic: str
    anchor: str
    lines: list[Text]


def findings(study: Study) -> list[Finding]:
    """What a grid shows comes first, since that is why it was recorded."""
    topics = [
        ("Settings", "comparison", _settings(study)),
        ("Learning", "learning", _learning(study)),
        ("Generalisation", "generalisation", _generalisation(study)),
        ("Comparison", "comparison", _comparison(study)),
        ("Ablations", "ablations", _ablations(study)),
        ("The paper's claims", "claims", _claims(study)),
    ]
    return [Finding(topic, study.anchor(place), lines) for topic, place, lines in topics if lines]


def listing(items: Iterable[str], joint: str = "and") -> str:
    """Items as a phrase.

    >>> listing(["a", "b", "c"]), listing(["a"])
    ('a, b and c', 'a')
    """
    *others, last = items
    return f"{', '.join(others)} {joint} {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _names(names: list[str], study: Study) -> str:
    total = len(study.dossiers)
    if len(names) == total > 2:
        return f"all {total} recordings"
    return _briefly([*map(study.label, names)], f"{len(names)} of the {total} recordings")


def _briefly(items: list[str], instead: str) -> str:
    """The items as a phrase, unless that would be too long to take in."""
    is_short = len(items) <= MOST_LISTED and len(listing(items)) <= LONGEST_LISTING
    return listing(items) if is_short or len(items) == 1 else instead


def _learning(study: Study) -> list[Text]:
    def outcome(dossier: Dossier) -> str:
        seeds = dossier.seeds
        solved = (
            f"{study.label(dossier.name)} solves the task in {seeds['solved'].sum()} of {counted(len(seeds), 'seed')}"
        )
        if not dossier.is_trained:
            return f"{solved}, as a program that needs no training."
        if np.isfinite(time := median_time(seeds)):
            return f"{solved}, after a median of {time:,.0f} sequences."
        cost, sequences = map(cell_text, seeds[[study.task.score, "sequences"]].median())
        unit = "bits above Bayes" if study.task.score == "excess_cost" else "bits"
        return f"{solved}; its median seed ends at {cost} {unit}, after {sequences} sequences."

    if len(study.dossiers) <= MOST_LISTED:
        return [Text(outcome(dossier)) for dossier in study.dossiers]
    ranked = sorted(
        study.dossiers,
        key=lambda one: (-one.seeds["solved"].mean(), median_time(one.seeds), one.seeds[study.task.score].median()),
    )
    solved = pd.concat([one.seeds["solved"] for one in ranked])
    overall = f"Over {len(ranked)} recordings, {solved.sum()} of {len(solved)} seeds solve the task."
    return [Text(f"{overall} At best, {outcome(ranked[0])} At worst, {outcome(ranked[-1])}")]


def median_time(seeds: pd.DataFrame) -> float:
    """The Kaplan-Meier median of a summary's seeds: infinite if too few solved the task."""
    times = seeds["solved_at"].fillna(seeds["sequences"]).to_numpy(float)
    return float(np.nan_to_num(statistics.median_time(times, seeds["solved"]).effect, nan=np.inf, posinf=np.inf))


def _generalisation(study: Study) -> list[Text]:
    table, ranges = study.evaluation, study.task.training_sizes
    table = table if "recording" in table else table.assign(recording=study.dossiers[0].name)
    sizes = max(table[list(ranges)].to_dict("records"), key=lambda one: np.prod(list(one.values())))
    rows = table[(table[list(sizes)] == list(sizes.values())).all(axis=1)]
    has_answers = study.task.score == "cost"  # Otherwise the task is to predict, and some wrong bits are inevitable.
    by_name = rows.groupby("recording", sort=False)["wrong_share" if has_answers else study.task.score]
    medians, parts = by_name.median(), {}
    for name, seeds in by_name:
        parts[name] = f"{cell_text(medians[name])} bits in {study.label(name)}"
        if has_answers:
            good = f"{(seeds < FEW_WRONG).sum()} of {counted(len(seeds), 'seed')} under {FEW_WRONG:.0%}"
            parts[name] = f"{medians[name]:.{1 if medians[name] < 0.1 else 0}%} in {study.label(name)} ({good})"
    best, worst = medians.sort_values().index[[0, -1]]
    found = f"from {parts[best]} to {parts[worst]}" if len(parts) > MOST_LISTED else listing(parts.values())
    trained = spell({name: high for name, (_, high) in ranges.items()})
    where = f"At {spell(sizes)}" + f" (trained up to {trained})" * is_beyond_training(study.task, sizes)
    what = "share of wrong bits" if has_answers else "cost above Bayes"
    return [Text(f"{where}, the median seed's {what} is {found}.{' Guessing gives 50%.' * has_answers}")]


def _effect(row: Row) -> str:
    """How `a` differs from `b`."""
    effect, measure = row["effect"], row["measure"]
    if measure == "solved":
        shares = f"{row['value_a']:.0%} of seeds against {row['value_b']:.0%}"
        return f"solves {'more' if effect > 0 else 'less'} often ({shares})"
    if measure == "solved_at":
        ratio = max(effect, 1 / effect) if effect else np.inf
        bound = "at least " if row["low"] == 0 or np.isinf(row["high"]) else ""  # Unsolved seeds hide the rest.
        if bound:
            ratio = 1 / row["high"] if effect < 1 else row["low"]
        amount = f" ({bound}{cell_text(ratio)} times)" if 1 < ratio < np.inf else ""
        return f"learns {'faster' if effect < 1 else 'more slowly'}{amount}"
    _, _, sizes = measure.partition(" at ")
    return f"costs {cell_text(abs(effect))} bits {'less' if effect < 0 else 'more'} at {sizes or 'the training sizes'}"


def _clear(rows: pd.DataFrame) -> list[Row]:
    return rows[(rows["p"] < statistics.ALPHA) & rows["effect"].notna()].to_dict("records")


def _settings(study: Study) -> list[Text]:
    table = study.comparison
    if table is None or (table["term"] == "pair").all():
        return []
    lines, unclear = [], []
    for (grid, a, b), rows in table[table["term"] == "setting"].groupby(["grid", "a", "b"], sort=False):
        within = f" in {grid}" * (table["grid"].nunique() > 1)
        if clear := _clear(rows):
            lead = f"{str(a).partition('=')[0]} matters{within}."
            lines.append(Text(f"Against {b}, {a} {listing(map(_effect, clear))}.", lead))
        else:
            unclear.append(f"{a} (against {str(b).partition('=')[2]}){within}")
    rest = [f"No effect is clear for {listing(unclear, 'or')}."] if unclear else []
    interactions = table[table["term"] == "interaction"]
    if clear := _clear(interactions):
        rest.append(
            f"Settings interact: {listing(dict.fromkeys(row['a'].replace(' at ', ' with ') for row in clear))}."
        )
    elif len(interactions):
        rest.append("No interaction between settings is clear.")
    return lines + [Text(" ".join(rest))] * bool(rest)


def _comparison(study: Study) -> list[Text]:
    if study.comparison is None:
        return []
    pairs = study.comparison[study.comparison["term"] == "pair"]
    sentences, unclear, tests = [], [], int(pairs["effect"].notna().sum())
    for pair, rows in pairs.groupby(["a", "b"], sort=False):
        a, b = map(study.label, pair)
        if clear := _clear(rows):
            sentences.append(f"Against {b}, {a} {listing(map(_effect, clear))}.")
        else:
            counts = rows[["seeds_a", "seeds_b"]].iloc[0].dropna().astype(int)
            unclear.append((f"{a} and {b}", bool(statistics.too_few_seeds(*counts, tests=tests))))
    if len(sentences) > MOST_LISTED:
        sentences[MOST_LISTED:] = [
            f"There are clear differences in {counted(len(sentences) - MOST_LISTED, 'more pair')}."
        ]
    for too_few, opening in [(False, "No difference is clear"), (True, "The seeds are too few to decide")]:
        if names := [f"between {name}" for name, has_too_few in unclear if has_too_few == too_few]:
            sentences.append(
                f"{opening} {listing(names, 'or') if len(names) < MOST_LISTED else f'in {len(names)} pairs'}."
            )
    return [Text(" ".join(sentences))] * bool(sentences)


def _ablations(study: Study) -> list[Text]:
    groups: dict[str, list[str]] = {}
    for dossier in study.dossiers:
        if dossier.ablations is not None:
            groups.setdefault(_reliance(dossier.ablations), []).append(dossier.name)
    commonest = sorted(groups, key=lambda what: -len(groups[what]))[:MOST_PATTERNS]
    sentences = [f"In {_names(groups.pop(what), study)}, {what}." for what in commonest]
    if others := sum(map(len, groups.values())):
        sentences.append(f"The pattern differs in {counted(others, 'more recording')}.")
    return [Text(" ".join(sentences))] * bool(sentences)


def _reliance(table: pd.DataFrame) -> str:
    """Each mechanism whose removal does harm, at the first size at which it does."""
    seeds, keys = int(table["seeds"].max()), table.attrs["sizes"]
    if not seeds:
        return "no seed solves the task, so ablations say nothing"
    too_few = bool(statistics.too_few_seeds(seeds, tests=table["ablation"].nunique()))
    harmful = table[(table["effect"] > NOTABLE_BITS) & (too_few | (table["p"] < statistics.ALPHA))]
    parts = [
        f"at {spell(dict(zip(keys, sizes, strict=True)))} without {listing(map(_in_words, rows['ablation']), 'or')}"
        for sizes, rows in harmful.drop_duplicates("ablation").groupby(keys, sort=False)
    ]
    if too_few:
        found = f"does worse {', and '.join(parts)}" if parts else "can do without any one mechanism"
        return f"the median seed {found} (but with {counted(seeds, 'solved seed')}, no test is possible)"
    return f"the cost rises {', and '.join(parts)}" if parts else "no single removal clearly does harm"


def _in_words(mechanism: str) -> str:
    return MECHANISM_WORDS.get(mechanism, mechanism)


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
                verdict: _briefly(list(own), f"{len(own)} pairs") for verdict, own in against.groupby(rows["verdict"])
            }
            lines.append(_claim(statement, pairs))
    return lines


def _tally(claim: Claim, rows: pd.DataFrame, study: Study) -> str:
    """The recordings with one verdict, how many of their seeds agree, and what a refuted claim gives way to."""
    shares = [f"{row['seeds_supporting']} of {row['seeds']}" for row in rows.to_dict("records")]
    in_all = f"{rows['seeds_supporting'].sum()} of all their {rows['seeds'].sum()}"
    tally = f"holds in {_briefly(shares, in_all)} seeds" if rows["seeds"].any() else "no solved seed"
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
