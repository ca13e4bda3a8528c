"""The end of a report: how it was measured, on what, and how to make it again."""

import platform
from importlib.metadata import version

import pandas as pd

from ntm_probe.analysis.scores import FEW_WRONG, TINY_BITS
from ntm_probe.reports.blocks import Block, Command, Fold, Section, Table, Text
from ntm_probe.reports.differences import TINY_SHARE
from ntm_probe.reports.findings import NOTABLE_BITS
from ntm_probe.reports.results import TaskResults
from ntm_probe.statistics.families import seeds_needed
from ntm_probe.training.scoring import TEST_EPISODES
from ntm_probe.wording import counted

LIBRARIES = ("ntm_probe", "torch", "numba", "numpy", "scipy", "statsmodels", "scikit-learn", "pandas", "seaborn")

METHODS = {
    "Unit.": (
        "The unit of every test is the seed. Every seed of every model of a task runs the same episodes, which "
        "neither training nor the choice of checkpoint saw. Cost is cross-entropy, in bits per sequence. "
        f"A seed's final cost is its mean over {TEST_EPISODES:,} test episodes from the training range, and is "
        "compared as one number."
    ),
    "Programs.": (
        "A program is searched for on some episodes, and checked on others. agreement is the share of its outputs that "
        "are the network's. Then a head is moved, or a cell replaced, in both: moves is the share of the changes that "
        "it predicts which the network shows, stays is the same for the outputs that it says will not change, and "
        "covered is the share of the outputs for which it has a value."
    ),
    "Comparisons.": (
        "Every seed counts, solved or not, and seeds are unpaired. Shares of seeds are compared by Fisher's exact "
        "test. Times to solve are compared by Gehan's permutation test, with an unsolved seed censored where it "
        'stopped. The interval on their ratio, and any "at least", takes the worse case for unsolved seeds. '
        "A difference in cost or in wrong bits is the median over all pairs of seeds, with a rank-based "
        "interval. Beyond training the findings go by wrong bits, since a model that is sure and wrong costs more than "
        f"one that guesses. They call a difference tiny below {TINY_BITS:g} bits per sequence, or "
        f"{TINY_SHARE:.1%} of the bits."
    ),
    "Ablations.": (
        "A mechanism is removed from trained weights, and each seed is paired with its intact self. The effect is "
        "the median, over solved seeds, of the added share of wrong bits, and likewise of the added cost. The findings "
        f"say that a removal does harm when it clearly makes a further {FEW_WRONG:.0%} of the bits wrong; on a task "
        f"of prediction, when it clearly adds {NOTABLE_BITS:g} bit to the cost."
    ),
    "Claims.": (
        "Each solved seed is given a mechanism by a fixed rule, which stands beside the claim. A claim is supported "
        "when the exact (Clopper–Pearson) interval on the share of supporting seeds lies above a half, and refuted "
        f"when it lies below. Either takes at least {seeds_needed()} seeds in one recording."
    ),
    "Many tests.": (
        "Each p is Holm-corrected within the family that its table's notes name, and a result is called clear when "
        "that p is below 0.05. Intervals are at 95% and are not corrected. A result that is not clear is no evidence "
        "that the effect is absent."
    ),
}


def methods_section(all_results: list[TaskResults], command: str | None) -> Section:
    methods: list[Block] = [Text(text, lead) for lead, text in METHODS.items()]
    count = counted(all_results[0].evaluation.episodes, "episode")
    episodes = (
        f"At each size, generalisation, comparisons and ablations all run the same {count}. "
        "A claim's experiment may need episodes of its own."
    )
    sections = [*methods, Text(episodes, "Episodes.")]
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    made_with = Text(f"This report was made with Python {platform.python_version()}, {libraries}.")
    if command is None:  # Models in memory have no recorded settings.
        return Section("Methods", [*sections, Section("Versions", [made_with], "versions")], "methods")
    sections += [
        Section("Settings", [_settings(results) for results in all_results], "settings"),
        Section("Versions", [made_with, _versions(all_results)], "versions"),
        Section("Make it again", [Command(command)], "again"),
    ]
    return Section("Methods", sections, "methods")


def _settings(results: TaskResults) -> Fold:
    table = pd.DataFrame({one.name: one.model_set.settings for one in results.models}, dtype=object)
    table.loc["folder"] = [str(one.model_set.recording.path) for one in results.models if one.model_set.recording]
    table = table.iloc[(table.nunique(axis=1, dropna=False) == 1).argsort(kind="stable")]
    table = table.rename_axis("setting").reset_index(allow_duplicates=True)
    shown = table.map(lambda value: "–" if pd.isna(value) else str(value))  # With every digit.
    caption = "Every setting, with those that differ first."
    return Fold(f"The recordings of {results.task.name}", [Table(results.anchor("settings"), table, caption, shown)])


def _versions(all_results: list[TaskResults]) -> Table:
    tables = [
        one.model_set.recording.provenance.assign(task=results.task.name, recording=one.name)
        for results in all_results
        for one in results.models
        if one.model_set.recording
    ]
    seeds = pd.concat(tables, ignore_index=True)
    keys = ["task", "recording", *seeds.columns.drop(["task", "recording", "seed"])]
    trained = seeds.groupby(keys, sort=False, dropna=False).size().reset_index(name="seeds")
    return Table("versions", trained, "What the seeds were recorded with.")
