"""The sentences with which a report's sections open. Each function gives those of one section."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.ablate import Ablations
from ntm_probe.analysis.model_sets import is_scripted
from ntm_probe.analysis.scores import FEW_WRONG, TINY_BITS, has_answers, spell
from ntm_probe.display import cell_text
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.results import ModelResults, TaskResults
from ntm_probe.wording import MOST_LISTED, counted, listing

NOTABLE_BITS = 1.0  # Where cost is the only measure, a removal that costs less in a sequence is not worth a mention.
MECHANISM_WORDS = {"memory": "the memory", "recurrence": "the controller's own state"}  # A memory adds its own.


def learning_findings(results: TaskResults) -> list[Text]:
    """A line for each recording; of many, for the best and the worst."""

    def rank(one: ModelResults) -> tuple[float, float, float]:
        time = np.inf if one.time_to_solve is None else one.time_to_solve
        return -one.seeds["solved"].mean(), time, one.seeds[results.task.score].median()

    lines = [_outcome(one, results) for one in results.models]
    if len(lines) > MOST_LISTED:
        best, *_, worst = sorted(results.models, key=rank)
        lines = [f"At best, {_outcome(best, results)}", f"At worst, {_outcome(worst, results)}"]
    terms = f"Solved means under {counted(results.bar, 'bit')} {_unit(results)}."
    if restarted := sum((one.seeds["attempts"] > 1).sum() for one in results.models):
        terms += f" Training stalled and began again in {counted(restarted, 'seed')}; times include every attempt."
    return [*map(Text, lines[:-1]), Text(lines[-1], aside=terms)]


def _outcome(one: ModelResults, results: TaskResults) -> str:
    seeds, time, cost = one.seeds, one.time_to_solve, one.seeds[results.task.score].median()
    solved = f"{results.label(one.name)} solves the task in {seeds['solved'].sum()} of {counted(len(seeds), 'seed')}"
    ending = f"its median seed ends at {cell_text(cost)} bits {_unit(results)}"
    if is_scripted(one.model_set.model):
        return f"{solved}, as a script that needs no training."
    if time is None:
        return f"{solved}; {ending}. It was trained elsewhere, for an unknown time."
    if np.isinf(time):
        return f"{solved}; {ending}, after {seeds['sequences'].median():,.0f} sequences, and might do better with more."
    if cost < TINY_BITS:
        return f"{solved}, after a median of {time:,.0f} sequences."
    return f"{solved}, after a median of {time:,.0f} sequences; {ending}."


def _unit(results: TaskResults) -> str:
    return f"above {results.task.score_baseline}" if results.task.score_baseline else "per sequence"


def generalisation_findings(results: TaskResults) -> list[Text]:
    return [_at_size(results, sizes) for sizes in results.far_sizes]


def _at_size(results: TaskResults, sizes: dict[str, int]) -> Text:
    """The median seed of each recording; of many, the best and the worst."""
    task, errors = results.task, {one.name: results.errors(one.name, sizes) for one in results.models}

    def result(name: str) -> str:
        phrase, seeds = f"{results.spell_error(errors[name].median())} in {results.label(name)}", errors[name]
        if not has_answers(task):
            return phrase
        return f"{phrase} ({(seeds < FEW_WRONG).sum()} of {counted(len(seeds), 'seed')} under {FEW_WRONG:.0%})"

    ranked = sorted(errors, key=lambda name: errors[name].median())
    found = listing(map(result, ranked))
    if len(ranked) > MOST_LISTED:
        found = f"from {result(ranked[0])} to {result(ranked[-1])}"
    asides = [f"The training range ends at {spell(task.largest_sizes)}."]
    if has_answers(task):
        asides.append("Guessing gives 50%.")
    needed = task.rows_needed(sizes)
    if cramped := [one.name for one in results.models if 0 < one.model_set.locations < needed]:
        names = results.names(cramped)
        asides.append(f"The plainest algorithm would fill {needed:,} locations, more than there are in {names}.")
    return Text(f"At {results.spell_sizes(sizes)}, the median seed gets {found}.", aside=" ".join(asides))


def ablation_findings(results: TaskResults) -> list[Text]:
    """A line for the recordings that rely on the same things."""
    groups: dict[str, list[str]] = {}
    for one in results.models:
        if one.ablations is not None:
            words = {**MECHANISM_WORDS, **one.model_set.model.memory.mechanism_words}
            groups.setdefault(_harm(one.ablations, "removing", words), []).append(one.name)
    return [Text(f"In {results.names(names)}, {harm}.") for harm, names in groups.items()]


def intervention_findings(results: TaskResults) -> list[Text]:
    return [
        Text(f"In {results.label(one.name)}, {_harm(one.experiments, 'applying', {})}.")
        for one in results.models
        if isinstance(one.experiments, Ablations)
    ]


def _harm(ablations: Ablations, doing: str, words: Mapping[str, str]) -> str:
    """What does harm, as a clause. It is only said to do so where a test shows it."""
    table, seeds = ablations.table, int(ablations.table["seeds"].max())
    effect, p, notable = ("wrong_effect", "wrong_p", FEW_WRONG) if "wrong_p" in table else ("effect", "p", NOTABLE_BITS)

    def first_sizes(rows: pd.DataFrame) -> str:
        """Each ablation, with the size at which it first shows, unless that is the first size."""
        first = table[ablations.sizes].to_dict("records")[0]
        parts = []
        for row in rows.drop_duplicates("ablation").to_dict("records"):
            later = {name: row[name] for name in ablations.sizes if row[name] != first[name]}
            name = words.get(row["ablation"], row["ablation"])
            parts.append(f"{name} (at {spell(later)})" if later else name)
        return listing(parts, "or")

    if not seeds:
        return "no seed solves the task, so there is nothing to test"
    if not statistics.too_few_seeds(seeds, tests=table["ablation"].nunique()):
        harmful = table[(table[effect] > notable) & (table[p] < statistics.ALPHA)]
        return f"{doing} {first_sizes(harmful)} clearly does harm" if len(harmful) else "none clearly does harm"
    too_few = f"the solved seeds ({seeds}) are too few for a test"
    per_seed = ablations.per_seed[ablations.per_seed["counted"]]
    least = per_seed.groupby([*ablations.sizes, "ablation"], sort=False)[effect].min().reset_index()
    if seeds < statistics.seeds_needed() or not (least[effect] > notable).any():
        return too_few
    return f"{too_few}, though every one of them does worse after {doing} {first_sizes(least[least[effect] > notable])}"
