"""The sections of a report about one task: each result with its figure, its table and its notes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ntm_probe.analysis.compare import RESULT
from ntm_probe.analysis.curves import Curves, learning_curves
from ntm_probe.analysis.evaluate import FIRST_ERROR_NOTE
from ntm_probe.analysis.model_sets import SeedModel
from ntm_probe.analysis.scores import has_answers, spell
from ntm_probe.analysis.sizes import size_combinations
from ntm_probe.claims.verdicts import Examination, meaning
from ntm_probe.display import notes_of
from ntm_probe.engines.run import run
from ntm_probe.errors import ProbeError
from ntm_probe.figures.ablate import plot_ablations
from ntm_probe.figures.claims import plot_claim, plot_verdicts
from ntm_probe.figures.compare import plot_comparison
from ntm_probe.figures.curves import plot_curves
from ntm_probe.figures.evaluate import plot_evaluation
from ntm_probe.figures.facets import split
from ntm_probe.figures.formation import plot_formation
from ntm_probe.figures.style import sharing_colours
from ntm_probe.programs.results import Decompiled
from ntm_probe.reports.blocks import Block, Embedded, Findings, Fold, Judgement, Notes, Picture, Section, Table, Text
from ntm_probe.reports.census import programs_section
from ntm_probe.reports.differences import between_models, between_settings
from ntm_probe.reports.explorer import explore, shown_hooks
from ntm_probe.reports.findings import (
    ablation_findings,
    generalisation_findings,
    intervention_findings,
    learning_findings,
)
from ntm_probe.reports.formation import formation_findings
from ntm_probe.reports.listings import Listing, no_program, program_listing
from ntm_probe.reports.results import SNAPSHOT_EPISODES, ModelResults, TaskResults
from ntm_probe.reports.rulings import badge, comparison_judgements, mechanism_judgements

MOST_OPEN = 3  # With more recordings than this, all but the first are folded away.
MOST_WATCHED = 2  # Seeds of one recording in the explorer.


def task_section(results: TaskResults) -> Section:
    """Each section opens with its findings. It is left out if no recording has results for it."""
    parts: list[tuple[str, str, Sequence[Text | Judgement], Callable[[TaskResults], list[Block]]]] = [
        ("Programs", "programs", [], programs_section),
        ("Learning", "learning", learning_findings(results), _learning),
        ("Generalisation", "generalisation", generalisation_findings(results), _generalisation),
        ("Comparison", "comparison", between_settings(results) + between_models(results), _comparison),
        ("Ablations", "ablations", ablation_findings(results), _ablations),
        ("Your interventions", "interventions", intervention_findings(results), _experiments),
        ("Claims", "claims", mechanism_judgements(results) + comparison_judgements(results), _claims),
        ("How it forms", "formation", formation_findings(results), _formation),
        ("Watch it run", "explorer", [], _explorer),
    ]
    if results.comparison and results.comparison.grids:  # Which setting matters is the next question about a grid.
        parts.sort(key=lambda part: part[0] not in ("Programs", "Comparison"))
    rows, sections = split(results.evaluation.table, _settings(results), results.evaluation.name), list[Block]()
    with sharing_colours(dict(zip(rows.get("recording", rows["series"]), rows["series"], strict=True))):
        for title, place, lines, write in parts:
            if blocks := [Findings(lines), *write(results)] if lines else write(results):
                sections.append(Section(title, blocks, results.anchor(place)))
    return Section(f"Task: {results.task.name}", sections, results.anchor("results"))


def _settings(results: TaskResults) -> list[str]:
    """Those by which a figure names and arranges the recordings. With none, it uses their own names."""
    return results.evaluation.settings if results.are_cells else []


def _file_name(results: TaskResults, *parts: str) -> str:
    return results.anchor(re.sub(r"[^\w=.]+", "-", "-".join(parts)).strip("-"))


def _for_each(results: TaskResults, write: Callable[[ModelResults], list[Block]]) -> list[Block]:
    """Each recording's blocks, under its name."""
    written = [(one.name, blocks) for one in results.models if (blocks := write(one))]
    if len(results.models) == 1:
        return written[0][1] if written else []
    if len(written) <= MOST_OPEN:
        return [Section(name, blocks) for name, blocks in written]
    return [Fold(name, blocks, is_open=not place) for place, (name, blocks) in enumerate(written)]


def _learning(results: TaskResults) -> list[Block]:
    score, blocks = results.task.score, list[Block]()
    if trained := [one.model_set.recording for one in results.models if one.time_to_solve is not None]:
        curves = Curves.of(learning_curves(trained))
        curves = replace(curves, solved_below=results.bar, settings=curves.settings if results.are_cells else [])
        caption = "The validation score of every seed during training. A seed's line ends where its training did."
        blocks.append(Picture(_file_name(results, "learning"), plot_curves(curves), caption))
    rows = [
        {"recording": one.name, "parameters": one.model_set.parameters, "seeds": len(one.seeds)}
        | {"solved": one.seeds["solved"].sum(), "solved_at": one.time_to_solve}
        | one.seeds[list(dict.fromkeys([score, "wrong_bits", "sequences"]))].astype(float).median().to_dict()
        for one in results.models
    ]
    caption = (
        f"Medians over all seeds. A seed is solved if its {score} on the test episodes is below {results.bar:g} (bits "
        "per sequence). solved_at is the median number of sequences to get there: ∞ if most seeds never did."
    )
    seeds = pd.concat({one.name: one.seeds for one in results.models}, names=["recording"]).reset_index(0)
    every_seed = Table(_file_name(results, "seeds"), seeds, "How each seed's training ended.")
    return [
        *blocks,
        Table(_file_name(results, "learning"), pd.DataFrame(rows), caption),
        Fold("Every seed", [every_seed]),
    ]


def _generalisation(results: TaskResults) -> list[Block]:
    evaluation, table, name = results.evaluation, results.evaluation.table, _file_name(results, "generalisation")
    keys = [key for key in ("recording", *results.task.training_sizes) if key in table]
    diagnoses = table.columns[table.columns.get_loc("wrong_share") + 1 :]  # The task's own come last.
    measures = list(dict.fromkeys([results.task.score, "wrong_bits", "wrong_share", "exact", *diagnoses]))
    medians = table.groupby(keys, sort=False)[measures].median().reset_index()
    seeds = Table(f"{name}-seeds", table, "Each seed's means.", table.drop(columns=evaluation.settings))
    caption = "Every seed, solved or not, on the same fresh episodes, at each size."
    return [
        Picture(name, plot_evaluation(replace(evaluation, settings=_settings(results))), caption),
        Fold(
            "Medians", [Table(name, medians, "Medians over seeds. exact is the share of episodes with no wrong bit.")]
        ),
        Fold("Every seed", [seeds, Notes([FIRST_ERROR_NOTE])]),
        Notes([note for note in evaluation.notes if note != FIRST_ERROR_NOTE]),
    ]


def _comparison(results: TaskResults) -> list[Block]:
    comparison, name = results.comparison, _file_name(results, "comparison")
    if comparison is None:
        return []
    caption = "Each measure for every seed (above), and the effects with their 95% intervals (below)."
    effects = (
        "The effect of a against b, from low to high at 95%. value_a and value_b are each side's own median or share."
    )
    beside = (
        "What else differs, and so could explain a result. budget is the most sequences that a seed could train on."
    )
    return [
        Picture(name, plot_comparison(comparison if results.are_cells else replace(comparison, grids={})), caption),
        Table(name, comparison.table, effects, comparison.table[RESULT]),
        Notes(comparison.notes),
        Table(f"{name}-models", comparison.models, beside, comparison.side_by_side()),
    ]


def _ablations(results: TaskResults) -> list[Block]:
    def write(one: ModelResults) -> list[Block]:
        ablations, name = one.ablations, _file_name(results, one.name, "ablations")
        if ablations is None:
            return []
        caption = f"What each seed of {one.name} loses when a mechanism is removed after training."
        numbers: list[Block] = [
            _losses(name, ablations.table, "The loss over solved seeds, with its 95% interval and corrected p."),
            _losses(f"{name}-seeds", ablations.per_seed, "Each seed's loss."),
        ]
        if has_answers(results.task):
            numbers.append(Picture(f"{name}-cost", plot_ablations(ablations, "cost"), "The same ablations, by cost."))
        return [Picture(name, plot_ablations(ablations), caption), Notes(ablations.notes), Fold("The numbers", numbers)]

    blocks = _for_each(results, write)
    opening = (
        "An ablation shows what a trained model relies on. It does not show what the task needs: a model that is "
        "trained without the mechanism may find another way."
    )
    return [Text(opening), *blocks] if blocks else []


def _losses(name: str, table: pd.DataFrame, caption: str) -> Table:
    """The intact scores are shown under Generalisation, and only there."""
    return Table(name, table, caption, table.drop(columns="intact"))


def _experiments(results: TaskResults) -> list[Block]:
    def write(one: ModelResults) -> list[Block]:
        found, name = one.experiments, _file_name(results, one.name, "interventions")
        if found is None:
            return []
        if isinstance(found, ProbeError):
            return [Text(f"They could not be run on {one.name}: {found}.")]
        return [
            Picture(name, plot_ablations(found), f"What each seed of {one.name} loses under each intervention."),
            _losses(name, found.table, "The loss over solved seeds, with its 95% interval and corrected p."),
            Notes(found.notes),
            Fold("Each seed", [_losses(f"{name}-seeds", found.per_seed, "Each seed's loss.")]),
        ]

    return _for_each(results, write)


def _claims(results: TaskResults) -> list[Block]:
    def write(one: ModelResults) -> list[Block]:
        examination, name = one.examination, _file_name(results, one.name, "claims")
        if examination is None:
            return []
        table = examination.table
        shown = table[["claim", "verdict", "seeds", "seeds_supporting", "untested", "mechanisms"]]
        caption = "Each seed's score (near 1 for the claimed mechanism, near 0 by chance), and the mechanisms found."
        return [
            Picture(name, plot_verdicts(examination), caption),
            Notes(_glossary(examination)),
            *(_claim(examination, row, f"{name}-{row['claim']}") for row in table.to_dict("records")),
            Fold("All verdicts as a table", [Table(name, table, f"The verdicts on {one.name}.", shown)]),
            Notes(notes_of(table)),
        ]

    blocks, table = _for_each(results, write), results.comparison_claims
    if table is not None and len(table):
        folds = [
            Fold(
                f"{row['claim']}: {row['a']} against {row['b']}",
                [Text(row["reason"], row["statement"])],
                row["verdict"],
            )
            for row in table.to_dict("records")
        ]
        shown = table.drop(columns=["reason", "statement"])
        verdicts = Table(_file_name(results, "comparison-claims"), table, "The claims that compare models.", shown)
        blocks.append(Section("Between models", [*folds, Fold("All verdicts as a table", [verdicts])]))
    return blocks


def _glossary(examination: Examination) -> list[str]:
    """What the name of each mechanism that was found stands for, unless it is the claimed one."""
    found = examination.seeds.query("eligible")[["claim", "mechanism"]].drop_duplicates().to_numpy()
    named = [(examination.claims[claim], mechanism) for claim, mechanism in found]
    return list(dict.fromkeys(f"{name}: {meaning(claim, name)}." for claim, name in named if name != claim.mechanism))


def _claim(examination: Examination, row: Mapping[Any, Any], name: str) -> Fold:
    claim = examination.claims[row["claim"]]
    seeds = examination.seeds[examination.seeds["claim"] == claim.name].dropna(axis=1, how="all").drop(columns="claim")
    method = {"Observed.": claim.observed, "Intervened.": claim.intervened, "Rule.": claim.rule}
    blocks: list[Block] = [
        Text(f"{row['reason']} {row['evidence']}", "Result."),
        Picture(name, plot_claim(examination, claim.name), f"The measurements behind {claim.name}, for every seed."),
        *(Text(text, lead) for lead, text in method.items() if text),
        Table(name, seeds, "Each seed's finding, and the numbers that decide it."),
    ]
    where = f" ({claim.where})" if claim.where else ""
    return Fold(f"{claim.name}: {claim.statement}{where}", blocks, badge(row))


def _formation(results: TaskResults) -> list[Block]:
    def write(one: ModelResults) -> list[Block]:
        if one.formation is None:
            return []
        name, seeds = _file_name(results, one.name, "formation"), one.formation.seeds
        shown = seeds[["claim", "seed", "sequences", "mechanism", "score"]]
        caption = (
            f"The claims' scores and the heads' habits in each snapshot of {one.name}, with the seeds aligned on "
            f"when they solved the task. Snapshots are tested on {SNAPSHOT_EPISODES} episodes, or a claim's minimum."
        )
        table = Table(name, seeds, "Each snapshot's finding.", shown)
        return [Picture(name, plot_formation(one.formation), caption), Fold("Every snapshot", [table])]

    return _for_each(results, write)


def _explorer(results: TaskResults) -> list[Block]:
    sizes = size_combinations(results.task)[0]
    episode, traces, listings = results.task.sample(1, **sizes), {}, dict[str, Listing]()
    for one in results.models:
        for member, decompiled in _worth_watching(one):
            name = f"{one.name}, seed {member.seed}" + ("" if member.is_evidence else " (not solved)")
            traces[name] = run(member.model, episode, keep=shown_hooks(member.model, episode.steps))
            if decompiled and decompiled.faithful:
                listings[name] = program_listing(decompiled, episode, traces[name], one.model_set.locations)
            elif decompiled:
                listings[name] = no_program(decompiled)
    with_program = {name for name, listing in listings.items() if listing.lines}
    names = sorted(traces, key=lambda name: (name not in with_program, "memory" not in traces[name]))  # The best first.
    title = f"One episode of {results.task.name}, {spell(sizes)}"
    page = explore(traces, slider="seed", stops={name: [name] for name in names}, listings=listings, title=title)
    opening = "A seed of each recording's commonest algorithms, or its first solved one. ntm_probe show has any other."
    return [Text(opening), Embedded(page)]


def _worth_watching(one: ModelResults) -> list[tuple[SeedModel, Decompiled | None]]:
    if one.census is None:
        return [((one.model_set.evidence or one.model_set.members)[0], None)]
    members = {member.seed: member for member in one.model_set.members}
    chosen = [algorithm.seeds[0] for algorithm in one.census.algorithms[:MOST_WATCHED]] or one.census.seeds[:1]
    return [(members[seed.seed], seed) for seed in chosen]
