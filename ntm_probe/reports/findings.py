"""A report's first screen: its results in plain sentences."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.ablate import Ablations
from ntm_probe.analysis.model_sets import is_scripted
from ntm_probe.analysis.scores import FEW_WRONG, TINY_BITS, has_answers, spell
from ntm_probe.analysis.sizes import is_beyond_training
from ntm_probe.claims.claim import Claim
from ntm_probe.claims.verdicts import meaning
from ntm_probe.display import cell_text
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.differences import between_models, between_settings
from ntm_probe.reports.results import ModelResults, TaskResults
from ntm_probe.wording import MOST_LISTED, briefly, counted, listing, percent

NOTABLE_BITS = 1.0  # Where cost is the only measure, a removal that costs less in a sequence is not worth a mention.
MECHANISM_WORDS = {"memory": "the memory", "recurrence": "the controller's own state"}  # A memory adds its own.


class Finding(NamedTuple):
    topic: str
    anchor: str
    lines: list[Text]


def findings(results: TaskResults) -> list[Finding]:
    """What a grid shows comes first, since that is why it was recorded."""
    topics = [
        ("Settings", "comparison", between_settings(results)),
        ("Learning", "learning", _learning(results)),
        ("Generalisation", "generalisation", _generalisation(results)),
        ("Comparison", "comparison", between_models(results)),
        ("Ablations", "ablations", _ablations(results)),
        ("Your interventions", "interventions", _experiments(results)),
        (results.claims_title, "claims", _claims(results)),
    ]
    return [Finding(topic, results.anchor(place), lines) for topic, place, lines in topics if lines]


def _names(names: list[str], results: TaskResults) -> str:
    total = len(results.models)
    if len(names) == total > 2:
        return f"all {total} recordings"
    return briefly([*map(results.label, names)], f"{len(names)} of the {total} recordings")


def _learning(results: TaskResults) -> list[Text]:
    task, models = results.task, results.models
    unit = f"above {task.score_baseline}" if task.score_baseline else "per sequence"

    def outcome(one: ModelResults) -> str:
        seeds, time, cost = one.seeds, one.time_to_solve, one.seeds[task.score].median()
        solved = (
            f"{results.label(one.name)} solves the task in {seeds['solved'].sum()} of {counted(len(seeds), 'seed')}"
        )
        ending = f"its median seed ends at {cell_text(cost)} bits {unit}"
        if is_scripted(one.model_set.model):
            return f"{solved}, as a program that needs no training."
        if time is None:
            return f"{solved}; {ending}. It was trained elsewhere, for an unknown time."
        if np.isinf(time):
            trained = seeds["sequences"].median()
            return f"{solved}; {ending}, after {trained:,.0f} sequences, and might do better with more."
        if cost < TINY_BITS:
            return f"{solved}, after a median of {time:,.0f} sequences."
        return f"{solved}, after a median of {time:,.0f} sequences; {ending}."

    def rank(one: ModelResults) -> tuple[float, float, float]:
        time = np.inf if one.time_to_solve is None else one.time_to_solve
        return -one.seeds["solved"].mean(), time, one.seeds[task.score].median()

    solved = np.concatenate([one.seeds["solved"] for one in models])
    lines = [outcome(one) for one in models]
    if len(models) > MOST_LISTED:
        best, *_, worst = sorted(models, key=rank)
        overall = f"Over {len(models)} recordings, {solved.sum()} of {len(solved)} seeds solve the task."
        lines = [f"{overall} At best, {outcome(best)}", f"At worst, {outcome(worst)}"]
        if solved.all() and all(one.time_to_solve is not None for one in models):
            low, high = (f"{one.time_to_solve:,.0f} in {results.label(one.name)}" for one in (best, worst))
            lines = [f"{overall} The median number of sequences that it takes is from {low} to {high}."]
    terms = f"Solved means under {counted(results.bar, 'bit')} {unit}."
    if restarted := sum((one.seeds["attempts"] > 1).sum() for one in models):
        terms += f" Training stalled and began again in {counted(restarted, 'seed')}; times include every attempt."
    return [*map(Text, lines[:-1]), Text(lines[-1], aside=terms)]


def _generalisation(results: TaskResults) -> list[Text]:
    """The median seed of each recording, at the largest size."""
    task, table = results.task, results.evaluation.table
    if "recording" not in table:
        table = table.assign(recording=results.models[0].name)
    sizes = max(table[list(task.training_sizes)].to_dict("records"), key=lambda one: np.prod(list(one.values())))
    by_name = table[(table[list(sizes)] == list(sizes.values())).all(axis=1)].groupby("recording", sort=False)
    if has_answers(task):
        what, asides, medians = "share of wrong bits", ["Guessing gives 50%."], by_name["wrong_share"].median()
        parts = {
            name: f"{percent(medians[name])} in {results.label(name)} "
            f"({(seeds < FEW_WRONG).sum()} of {counted(len(seeds), 'seed')} under {FEW_WRONG:.0%})"
            for name, seeds in by_name["wrong_share"]
        }
    else:
        what, asides, medians = f"cost above {task.score_baseline}", [], by_name[task.score].median()
        parts = {name: f"{cell_text(median)} bits in {results.label(name)}" for name, median in medians.items()}
    found = listing(parts.values())
    if len(parts) > MOST_LISTED:
        found = f"from {parts[medians.idxmin()]} to {parts[medians.idxmax()]}"
    where = spell(sizes)
    if is_beyond_training(task, sizes):
        where += f" (the training range ends at {spell(task.largest_sizes)})"
    needed = task.rows_needed(sizes)
    if cramped := [one.name for one in results.models if 0 < one.model_set.locations < needed]:
        names = _names(cramped, results)
        asides.append(f"The plainest algorithm would fill {needed:,} locations, more than there are in {names}.")
    return [Text(f"At {where}, the median seed's {what} is {found}.", aside=" ".join(asides))]


def _ablations(results: TaskResults) -> list[Text]:
    """What all the recordings rely on, and then what each relies on besides."""
    needs, unsolved, untested = dict[str, list[str]](), list[str](), list[str]()
    for one in results.models:
        if one.ablations is None:
            continue
        if not one.ablations.table["seeds"].any():
            unsolved.append(one.name)
            continue
        needs[one.name] = _reliance(one.ablations, {**MECHANISM_WORDS, **one.model_set.model.memory.mechanism_words})
        if _has_too_few_seeds(one.ablations.table):
            untested.append(one.name)

    shared = [part for part in next(iter(needs.values()), []) if all(part in own for own in needs.values())]
    groups = {tuple(shared): list(needs)} if shared else {}
    for name, own in needs.items():
        besides = tuple(part for part in own if part not in shared)
        if besides or not shared:
            groups.setdefault(besides, []).append(name)

    lines: list[str] = []
    for parts, names in list(groups.items())[:MOST_LISTED]:
        if not parts:
            lines.append(f"In {_names(names, results)}, no single removal clearly does harm.")
        elif shared and lines:
            lines.append(f"In {_names(names, results)}, it also does harm to remove {listing(parts, 'or')}.")
        else:
            lines.append(f"In {_names(names, results)}, it does harm to remove {listing(parts, 'or')}.")
    if others := sum(map(len, list(groups.values())[MOST_LISTED:])):
        lines.append(f"The pattern differs in {counted(others, 'more recording')}.")
    if unsolved:
        lines.append(f"In {_names(unsolved, results)}, no seed solves the task, so ablations say nothing.")
    if untested:
        lines.append(f"Too few seeds are solved for a test in {_names(untested, results)}, so this goes by the median.")
    return [*map(Text, lines)]


def _experiments(results: TaskResults) -> list[Text]:
    lines = []
    for one in results.models:
        name = results.label(one.name)
        if isinstance(one.experiments, Ablations) and one.experiments.table["seeds"].any():
            harmful = _reliance(one.experiments, {})
            found = f"it does harm to apply {listing(harmful, 'or')}" if harmful else "none clearly does harm"
            aside = "Too few seeds are solved for a test." if _has_too_few_seeds(one.experiments.table) else ""
            lines.append(Text(f"In {name}, {found}.", aside=aside))
        elif one.experiments is not None:
            cause = "no seed solves the task" if isinstance(one.experiments, Ablations) else "they could not be run"
            lines.append(Text(f"In {name}, {cause}."))
    return lines


def _has_too_few_seeds(ablations: pd.DataFrame) -> bool:
    return bool(statistics.too_few_seeds(int(ablations["seeds"].max()), tests=ablations["ablation"].nunique()))


def _reliance(ablations: Ablations, words: Mapping[str, str]) -> list[str]:
    """Each mechanism whose removal does harm, with the size at which it first does, unless that is the first size."""
    table = ablations.table.assign(size=[spell(sizes) for sizes in ablations.table[ablations.sizes].to_dict("records")])
    effect, p, notable = ("wrong_effect", "wrong_p", FEW_WRONG) if "wrong_p" in table else ("effect", "p", NOTABLE_BITS)
    harmful = table[table[effect] > notable]
    if not _has_too_few_seeds(table):
        harmful = harmful[harmful[p] < statistics.ALPHA]
    return [
        words.get(name, name) if size == table["size"].iloc[0] else f"{words.get(name, name)} (at {size})"
        for name, size in harmful.drop_duplicates("ablation")[["ablation", "size"]].to_numpy()
    ]


def _claims(results: TaskResults) -> list[Text]:
    examinations = {one.name: one.examination for one in results.models if one.examination is not None}
    lines = []
    if examinations:
        table = pd.concat(one.table.assign(recording=name) for name, one in examinations.items())
        for name, claim in next(iter(examinations.values())).claims.items():
            by_verdict = table[table["claim"] == name].groupby("verdict")
            lines.append(
                _claim(claim.statement, {verdict: _tally(claim, rows, results) for verdict, rows in by_verdict})
            )
    if results.comparison_claims is not None:
        for statement, rows in results.comparison_claims.groupby("statement", sort=False):
            against = rows["a"].map(results.label) + " against " + rows["b"].map(results.label)
            pairs = {
                verdict: briefly(list(own), f"{len(own)} pairs of recordings")
                for verdict, own in against.groupby(rows["verdict"])
            }
            lines.append(_claim(statement, pairs))
    return lines


def _tally(claim: Claim, rows: pd.DataFrame, results: TaskResults) -> str:
    """The recordings with one verdict, how many of their seeds agree, and what a refuted claim gives way to."""
    shares = [f"{row['seeds_supporting']} of {row['seeds']}" for row in rows.to_dict("records")]
    tally = f"holds in {briefly(shares, f'{rows.seeds_supporting.sum()} of their {rows.seeds.sum()}')} seeds"
    if not rows["seeds"].any():
        tally = "no seed could be tested" if rows["untested"].any() else "no solved seed"
    elif len(shares) > 1 and len(set(shares)) == 1:
        tally = f"holds in {shares[0]} seeds each"
    if 0 < rows["seeds"].max() < statistics.seeds_needed():
        tally += f", but a verdict takes {statistics.seeds_needed()}"
        if len(rows) > 1:
            tally += " in one recording"
    if (rows["verdict"] == "refuted").all() and rows["mechanism"].nunique() == 1:
        tally += f"; {meaning(claim, rows['mechanism'].iloc[0])}"
    return f"{_names(list(rows['recording']), results)} ({tally})"


def _claim(statement: str, about: Mapping[str, str]) -> Text:
    """`about` says, by verdict, what that verdict is on."""
    if len(about) == 1:
        ((verdict, names),) = about.items()
        return Text(statement, verdict=verdict, aside=f"For {names}.")
    sentences = [f"{verdict.capitalize()} for {about[verdict]}." for verdict in sorted(about, reverse=True)]
    return Text(statement, verdict="mixed", aside=" ".join(sentences))
