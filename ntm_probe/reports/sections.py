"""The sections of a report about one task: each result with its figure, its table and its notes."""

import re
from collections.abc import Callable

import pandas as pd

from ntm_probe.analysis.compare import RESULT, side_by_side
from ntm_probe.analysis.curves import learning_curves
from ntm_probe.analysis.evaluate import FIRST_ERROR_NOTE
from ntm_probe.analysis.scores import has_answers, spell
from ntm_probe.analysis.sizes import size_combinations
from ntm_probe.claims.verdicts import Examination
from ntm_probe.engines.run import run
from ntm_probe.figures.ablate import plot_ablations
from ntm_probe.figures.claims import plot_claim, plot_verdicts
from ntm_probe.figures.compare import plot_comparison
from ntm_probe.figures.curves import plot_curves
from ntm_probe.figures.evaluate import plot_evaluation
from ntm_probe.figures.facets import split
from ntm_probe.figures.formation import plot_formation
from ntm_probe.figures.style import sharing_colours
from ntm_probe.reports.blocks import Block, Embedded, Fold, Notes, Picture, Section, Table, Text
from ntm_probe.reports.explorer import explore
from ntm_probe.reports.study import SNAPSHOT_EPISODES, Dossier, Study, time_to_solve

MOST_OPEN = 3  # With more recordings than this, all but the first are folded away.


def task_section(study: Study) -> Section:
    """A section is left out if no recording has results for it."""
    writers: list[tuple[str, str, Callable[[Study], list[Block]]]] = [
        ("Learning", "learning", _learning),
        ("Generalisation", "generalisation", _generalisation),
        ("Comparison", "comparison", _comparison),
        ("Ablations", "ablations", _ablations),
        ("The paper's claims", "claims", _claims),
        ("How it forms", "formation", _formation),
        ("Watch it run", "explorer", _explorer),
    ]
    if study.grids:  # Which setting matters is the first question about a grid.
        writers.sort(key=lambda writer: writer[0] != "Comparison")
    rows = split(study.evaluation)
    with sharing_colours(dict(zip(rows.get("recording", rows["series"]), rows["series"], strict=True))):
        sections = [Section(title, write(study), study.anchor(place)) for title, place, write in writers]
    return Section(f"Task: {study.task.name}", [one for one in sections if one.blocks], study.anchor("results"))


def _file_name(study: Study, *parts: str) -> str:
    return study.anchor(re.sub(r"[^\w=.]+", "-", "-".join(parts)).strip("-"))


def _notes(table: pd.DataFrame) -> Notes:
    return Notes(table.attrs.get("notes", []))


def _for_each(study: Study, write: Callable[[Dossier], list[Block]]) -> list[Block]:
    """Each recording's blocks, under its name."""
    written = [(dossier.name, blocks) for dossier in study.dossiers if (blocks := write(dossier))]
    if len(study.dossiers) == 1:
        return written[0][1] if written else []
    if len(written) <= MOST_OPEN:
        return [Section(name, blocks) for name, blocks in written]
    return [Fold(name, blocks, is_open=not place) for place, (name, blocks) in enumerate(written)]


def _learning(study: Study) -> list[Block]:
    score, blocks = study.task.score, list[Block]()
    if any(dossier.is_trained for dossier in study.dossiers):
        curves = learning_curves([dossier.recording for dossier in study.dossiers])
        curves.attrs["solved_below"] = study.bar
        caption = "The validation score of every seed during training. A seed's line ends where its training did."
        blocks.append(Picture(_file_name(study, "learning"), plot_curves(curves), caption))
    rows = [
        {"recording": one.name, "parameters": one.recording.parameters, "seeds": len(one.seeds)}
        | {"solved": one.seeds["solved"].sum(), "solved_at": time_to_solve(one.seeds) if one.is_trained else None}
        | one.seeds[[score, "wrong_bits", "sequences"]].median().to_dict()
        for one in study.dossiers
    ]
    caption = (
        f"Medians over all seeds. A seed is solved if its {score} on the test episodes is below {study.bar:g} (bits "
        "per sequence). solved_at is the median number of sequences to get there: ∞ if most seeds never did."
    )
    seeds = pd.concat({one.name: one.seeds for one in study.dossiers}, names=["recording"]).reset_index(0)
    every_seed = Table(_file_name(study, "seeds"), seeds, "How each seed's training ended.")
    return [
        *blocks,
        Table(_file_name(study, "learning"), pd.DataFrame(rows), caption),
        Fold("Every seed", [every_seed]),
    ]


def _generalisation(study: Study) -> list[Block]:
    table, name = study.evaluation, _file_name(study, "generalisation")
    keys = [key for key in ("recording", *study.task.training_sizes) if key in table]
    measures = [key for key in (study.task.score, "wrong_bits", "wrong_share", "exact", "slips") if key in table]
    medians = table.groupby(keys, sort=False)[measures].median().reset_index()
    seeds = Table(f"{name}-seeds", table, "Each seed's means.", table.drop(columns=table.attrs["settings"]))
    caption = "Every seed, solved or not, on the same fresh episodes, at sizes within and beyond those of training."
    return [
        Picture(name, plot_evaluation(table), caption),
        Fold(
            "Medians", [Table(name, medians, "Medians over seeds. exact is the share of episodes with no wrong bit.")]
        ),
        Fold("Every seed", [seeds, Notes([FIRST_ERROR_NOTE])]),
        Notes([note for note in table.attrs["notes"] if note != FIRST_ERROR_NOTE]),
    ]


def _comparison(study: Study) -> list[Block]:
    table, name = study.comparison, _file_name(study, "comparison")
    if table is None:
        return []
    models = pd.DataFrame(table.attrs["models"])
    caption = "Each measure for every seed (above), and the effects with their 95% intervals (below)."
    effects = (
        "The effect of a against b, from low to high at 95%. value_a and value_b are each side's own median or share."
    )
    beside = (
        "What else differs, and so could explain a result. budget is the most sequences that a seed could train on."
    )
    return [
        Picture(name, plot_comparison(table), caption),
        Table(name, table, effects, table[RESULT]),
        _notes(table),
        Table(f"{name}-models", models, beside, side_by_side(table)),
    ]


def _ablations(study: Study) -> list[Block]:
    def write(dossier: Dossier) -> list[Block]:
        table, name = dossier.ablations, _file_name(study, dossier.name, "ablations")
        if table is None:
            return []
        caption = f"What each seed of {dossier.name} loses when a mechanism is removed after training."
        numbers: list[Block] = [
            Table(name, table, "The loss over solved seeds, with its 95% interval and corrected p."),
            Table(f"{name}-seeds", pd.DataFrame(table.attrs["per_seed"]), "Each seed's loss."),
        ]
        if has_answers(study.task):
            numbers.append(Picture(f"{name}-cost", plot_ablations(table, "cost"), "The same ablations, by cost."))
        return [Picture(name, plot_ablations(table), caption), _notes(table), Fold("The numbers", numbers)]

    blocks = _for_each(study, write)
    opening = (
        "An ablation shows what a trained model relies on. It does not show what the task needs: a model that is "
        "trained without the mechanism may find another way."
    )
    return [Text(opening), *blocks] if blocks else []


def _claims(study: Study) -> list[Block]:
    def write(dossier: Dossier) -> list[Block]:
        examination, name = dossier.examination, _file_name(study, dossier.name, "claims")
        if examination is None:
            return []
        table = examination.table
        shown = table[["claim", "verdict", "seeds", "seeds_supporting", "untested", "mechanisms"]]
        caption = "Each seed's score (near 1 for the paper's mechanism, near 0 by chance), and the mechanisms found."
        return [
            Picture(name, plot_verdicts(examination), caption),
            *(_claim(examination, row, f"{name}-{row['claim']}") for row in table.to_dict("records")),
            Fold("All verdicts as a table", [Table(name, table, f"The verdicts on {dossier.name}.", shown)]),
            _notes(table),
        ]

    blocks, table = _for_each(study, write), study.comparison_claims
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
        verdicts = Table(_file_name(study, "comparison-claims"), table, "The claims that compare models.", shown)
        blocks.append(Section("Between models", [*folds, Fold("All verdicts as a table", [verdicts])]))
    return blocks


def _claim(examination: Examination, row: dict, name: str) -> Fold:
    claim = examination.claims[row["claim"]]
    seeds = examination.seeds[examination.seeds["claim"] == claim.name].dropna(axis=1, how="all").drop(columns="claim")
    blocks: list[Block] = [
        Text(f"{row['reason']} {row['evidence']}", "Result."),
        Picture(name, plot_claim(examination, claim.name), f"The measurements behind {claim.name}, for every seed."),
        Text(claim.observed, "Observed."),
        Text(claim.intervened, "Intervened."),
        Text(claim.rule, "Rule."),
        Table(name, seeds, "Each seed's finding, and the numbers that decide it."),
    ]
    return Fold(f"{claim.name}: {claim.statement} ({claim.where})", blocks, row["verdict"])


def _formation(study: Study) -> list[Block]:
    def write(dossier: Dossier) -> list[Block]:
        if dossier.formation is None:
            return []
        name, seeds = _file_name(study, dossier.name, "formation"), dossier.formation.seeds
        shown = seeds[["claim", "seed", "sequences", "mechanism", "score"]]
        caption = (
            f"The claims' scores and the heads' habits in each snapshot of {dossier.name}, with the seeds aligned on "
            f"when they solved the task. Snapshots are tested on {SNAPSHOT_EPISODES} episodes, or a claim's minimum."
        )
        table = Table(name, seeds, "Each snapshot's finding.", shown)
        return [Picture(name, plot_formation(dossier.formation), caption), Fold("Every snapshot", [table])]

    return _for_each(study, write)


def _explorer(study: Study) -> list[Block]:
    sizes = size_combinations(study.task)[0]
    episodes, traces = study.task.sample(1, **sizes), {}
    for dossier in study.dossiers:
        subject = (dossier.cohort.evidence or dossier.cohort.subjects)[0]
        name = f"{dossier.name}, seed {subject.seed}" + " (not solved)" * (not subject.is_evidence)
        traces[name] = run(subject.model, episodes, with_memory=subject.model.has_memory)
    names = sorted(traces, key=lambda name: "memory" not in traces[name])  # A memory is more worth a first look.
    title = f"One episode of {study.task.name}, {spell(sizes)}"
    page = explore(traces, slider="recording", stops={name: [name] for name in names}, title=title)
    return [Text("The first solved seed of each recording. For any other, use ntm_probe show."), Embedded(page)]
