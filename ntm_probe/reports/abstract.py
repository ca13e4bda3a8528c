"""A report's first screen: for each task a few plain sentences and the claims that fail, and one small table."""

from typing import Any

import pandas as pd

from ntm_probe.analysis.scores import FEW_WRONG, has_answers
from ntm_probe.analysis.sizes import is_beyond_training
from ntm_probe.display import cell_text
from ntm_probe.reports.blocks import Block, Table, Text
from ntm_probe.reports.census import census_sentence, faithful_share
from ntm_probe.reports.differences import settings_sentence
from ntm_probe.reports.formation import formation_sentence
from ntm_probe.reports.results import ModelResults, TaskResults
from ntm_probe.reports.rulings import claims_sentence, comparison_judgements, mechanism_judgements
from ntm_probe.wording import MOST_LISTED, counted, listing

CAPTION = "Medians over all seeds. Cost is in bits per sequence, and ∞ means that half or more never solved the task."


def abstract(all_results: list[TaskResults]) -> list[Block]:
    return _of_one_task(all_results[0]) if len(all_results) == 1 else _of_several_tasks(all_results)


def _of_one_task(results: TaskResults) -> list[Block]:
    sentences = [
        _grid(results),
        _learning(results),
        settings_sentence(results),
        census_sentence(results),
        formation_sentence(results),
        *_generalisation(results),
        claims_sentence(results),
    ]
    rows = [_row(one, results) | _errors(one, results) for one in results.models]
    return [_paragraph(sentences), *_contrary_claims(results), _table(rows)]


def _of_several_tasks(all_results: list[TaskResults]) -> list[Block]:
    """The table comes first, and a task's sentences say only what the table cannot."""
    solved = pd.concat([one.seeds["solved"] for results in all_results for one in results.models])
    tried = [seed for results in all_results for census in results.censuses.values() for seed in census.seeds]
    overall = [f"On {len(all_results)} tasks, {_share(solved)} seeds solve their task."]
    if tried:
        overall.append(faithful_share(sum(seed.faithful for seed in tried), len(tried)))
    rows = [
        {"task": results.task.name} | _row(one, results) | {"at larger sizes": _in_one_cell(_errors(one, results))}
        for results in all_results
        for one in results.models
    ]
    blocks: list[Block] = [_paragraph(overall), _table(rows)]
    for results in all_results:
        sentences = [say(results) for say in (settings_sentence, census_sentence, formation_sentence, claims_sentence)]
        if any(sentences):
            blocks.append(_paragraph(sentences, lead=f"{results.task.name}:"))
        blocks += _contrary_claims(results)
    return blocks


def _paragraph(sentences: list[str], lead: str = "") -> Text:
    """A sentence is empty where there is nothing to say."""
    return Text(" ".join(filter(None, sentences)), lead)


def _contrary_claims(results: TaskResults) -> list[Block]:
    return [*mechanism_judgements(results, only_contrary=True), *comparison_judgements(results, only_contrary=True)]


def _grid(results: TaskResults) -> str:
    """The cells of a grid are named by their settings alone."""
    if not results.are_cells:
        return ""
    return f"These are {len(results.models)} variants of {results.models[0].model_set.settings['model']}."


def _learning(results: TaskResults) -> str:
    task, models = results.task.name, results.models
    if len(models) > MOST_LISTED:
        solved = pd.concat([one.seeds["solved"] for one in models])
        return f"Over {len(models)} recordings, {solved.sum()} of {len(solved)} seeds solve {task}."
    first, *others = sorted(models, key=lambda one: -one.seeds["solved"].mean())
    count = f"{first.seeds['solved'].sum()} of {counted(len(first.seeds), 'seed')}"
    rest = [f"{results.label(one.name)} in {_share(one.seeds['solved'])}" for one in others]
    return listing([f"{results.label(first.name)} solves {task} in {count}", *rest]) + "."


def _generalisation(results: TaskResults) -> list[str]:
    """Whether the recordings that learned the task still do it beyond training. Prediction has no such bar."""
    learned = [one for one in results.models if one.seeds["solved"].any()]
    beyond = [sizes for sizes in results.far_sizes if is_beyond_training(results.task, sizes)]
    if not learned or not beyond or not has_answers(results.task):
        return []
    if len(results.models) == 1:
        errors = [f"{error} {where}" for where, error in _errors(learned[0], results).items()]
        return [f"Beyond training, its median seed gets {listing(errors)}."]
    return [_who_still_works(results, [one.name for one in learned], sizes) for sizes in beyond]


def _who_still_works(results: TaskResults, names: list[str], sizes: dict[str, int]) -> str:
    works = [name for name in names if results.errors(name, sizes).median() < FEW_WRONG]
    fails = [name for name in names if name not in works]
    opening = f"Beyond training, at {results.spell_sizes(sizes)}, the median seed"
    if not works:
        return f"{opening} gets over {FEW_WRONG:.0%} of bits wrong in {results.names(fails)}."
    keeps = f"{opening} keeps under {FEW_WRONG:.0%} of bits wrong in {results.names(works)}"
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
