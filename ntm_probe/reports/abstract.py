"""A report's first screen: for each task a few plain sentences and the claims that fail, and one small table."""

from typing import Any

import pandas as pd

from ntm_probe.analysis.scores import FEW_WRONG, has_answers
from ntm_probe.analysis.sizes import is_beyond_training
from ntm_probe.display import cell_text
from ntm_probe.reports.blocks import Block, Table, Text
from ntm_probe.reports.census import census_sentence
from ntm_probe.reports.differences import settings_sentence
from ntm_probe.reports.formation import formation_sentence
from ntm_probe.reports.results import ModelResults, TaskResults
from ntm_probe.reports.rulings import claims_sentence, comparison_judgements, mechanism_judgements
from ntm_probe.wording import MOST_LISTED, counted, listing

CAPTION = "Medians over all seeds. Cost is in bits per sequence, and ∞ means never."


def abstract(all_results: list[TaskResults]) -> list[Block]:
    """With several tasks the table comes first, since it then holds the answer."""
    if len(all_results) == 1:
        (results,) = all_results
        rows = [_row(one, results) | _errors(one, results) for one in results.models]
        return [*_about(results), _table(rows)]
    rows = [
        {"task": results.task.name} | _row(one, results) | {"at larger sizes": _in_one_cell(_errors(one, results))}
        for results in all_results
        for one in results.models
    ]
    about_each = [block for results in all_results for block in _about(results, lead=f"{results.task.name}.")]
    return [Text(_overall(all_results)), _table(rows), *about_each]


def _about(results: TaskResults, lead: str = "") -> list[Block]:
    sentences = [
        _learning(results),
        settings_sentence(results),
        census_sentence(results),
        formation_sentence(results),
        *(_generalisation(results, sizes) for sizes in results.far_sizes),
        claims_sentence(results),
    ]
    contrary = mechanism_judgements(results, only_contrary=True) + comparison_judgements(results, only_contrary=True)
    return [Text(" ".join(filter(None, sentences)), lead), *contrary]


def _overall(all_results: list[TaskResults]) -> str:
    solved = pd.concat([one.seeds["solved"] for results in all_results for one in results.models])
    tried = [seed for results in all_results for census in results.censuses.values() for seed in census.seeds]
    sentence = f"On {len(all_results)} tasks, {solved.sum()} of {len(solved)} seeds solve their task."
    if not tried:
        return sentence
    faithful = sum(seed.faithful for seed in tried)
    return f"{sentence} A short program, checked by intervention, explains {faithful} of the {len(tried)} decompiled."


def _learning(results: TaskResults) -> str:
    task, models = results.task.name, results.models
    if len(models) > MOST_LISTED:
        solved = pd.concat([one.seeds["solved"] for one in models])
        return f"Over {len(models)} recordings, {solved.sum()} of {len(solved)} seeds solve {task}."
    first, *others = sorted(models, key=lambda one: -one.seeds["solved"].mean())
    count = f"{first.seeds['solved'].sum()} of {counted(len(first.seeds), 'seed')}"
    rest = [f"{results.label(one.name)} in {_share(one.seeds['solved'])}" for one in others]
    return listing([f"{results.label(first.name)} solves {task} in {count}", *rest]) + "."


def _generalisation(results: TaskResults, sizes: dict[str, int]) -> str:
    """Which of the recordings that learned the task still do it. A task of prediction has no such bar."""
    learned = [one.name for one in results.models if one.seeds["solved"].any()]
    if not learned or not has_answers(results.task) or not is_beyond_training(results.task, sizes):
        return ""
    medians = {name: results.errors(name, sizes).median() for name in learned}
    works = [name for name in learned if medians[name] < FEW_WRONG]
    fails = [name for name in learned if name not in works]
    where = f"Beyond training, at {results.spell_sizes(sizes)}, the median seed"
    if len(results.models) == 1:
        return f"{where} gets {results.spell_error(medians[learned[0]])}."
    if not works:
        return f"{where} gets over {FEW_WRONG:.0%} of bits wrong in {results.names(fails)}."
    keeps = f"{where} keeps under {FEW_WRONG:.0%} of bits wrong in {results.names(works)}"
    return f"{keeps}, but not in {results.names(fails)}." if fails else f"{keeps}."


def _table(rows: list[dict[str, Any]]) -> Table:
    return Table("summary", pd.DataFrame(rows).dropna(axis=1, how="all"), CAPTION)


def _row(one: ModelResults, results: TaskResults) -> dict[str, Any]:
    task = results.task
    cost = cell_text(one.seeds[task.score].median())
    return {
        "recording": one.name,
        "solved": _share(one.seeds["solved"]),
        "faithful program": _share(pd.Series([seed.faithful for seed in one.census.seeds])) if one.census else None,
        "sequences to solve": one.time_to_solve,
        "final cost": f"{cost} above {task.score_baseline}" if task.score_baseline else cost,
    }


def _errors(one: ModelResults, results: TaskResults) -> dict[str, str]:
    return {
        f"at {results.spell_sizes(sizes)}": results.spell_error(results.errors(one.name, sizes).median())
        for sizes in results.far_sizes
    }


def _in_one_cell(errors: dict[str, str]) -> str:
    return "; ".join(f"{error} {where}" for where, error in errors.items())


def _share(flags: pd.Series) -> str:
    return f"{flags.sum()} of {len(flags)}"
