"""The section that a report leads with: each algorithm once, the seeds that run it, and how they generalise."""

from dataclasses import dataclass, field

import pandas as pd

from ntm_probe.programs.check import BARS
from ntm_probe.programs.results import Decompiled
from ntm_probe.reports.blocks import Block, Code, Findings, Fold, Notes, Section, Table, Text
from ntm_probe.reports.results import TaskResults
from ntm_probe.wording import counted, listing, plural, the

MOST_OPEN = 2  # Rarer algorithms are folded away.
NONE_FOUND = "none found"
HOW_TO_READ = (
    "step(m) runs once at each step of an episode. m holds the input, and the heads m.reader and m.writer, which move "
    "over cells of memory. A program is faithful if it gives the network's outputs, and also changes as the network "
    "does when a head is moved or a cell is replaced in both."
)


@dataclass(frozen=True)
class Algorithm:
    """By recording, the seeds that run it. Its program is that of the `example`, a seed of the first recording."""

    label: str
    example: Decompiled
    seeds: dict[str, list[Decompiled]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return sum(map(len, self.seeds.values()))


def algorithms(results: TaskResults) -> list[Algorithm]:
    """Those of all the recordings, with the commonest first."""
    found: dict[str, Algorithm] = {}
    for name, census in results.censuses.items():
        for own in census.algorithms:
            found.setdefault(own.label, Algorithm(own.label, own.example)).seeds[name] = own.seeds
    return sorted(found.values(), key=lambda algorithm: -algorithm.count)


def census_sentence(results: TaskResults) -> str:
    """Empty if no seed was decompiled."""
    found, tried = algorithms(results), sum(len(census.seeds) for census in results.censuses.values())
    if not tried:
        return ""
    faithful = sum(one.count for one in found)
    share = faithful_share(faithful, tried)
    if faithful <= 1:
        return share
    if len(found) == 1:
        return f"{share} They all run the same algorithm."
    if found[0].count == 1:
        return f"{share} No two run the same algorithm."
    return f"{share} They run {len(found)} different algorithms, and {found[0].count} of them share the commonest."


def faithful_share(faithful: int, tried: int) -> str:
    among = f"{the(tried, 'seed')} decompiled"
    if not faithful:
        return f"No faithful program was found for {among}."
    if faithful == tried == 1:
        return f"A short program, checked by intervention, explains {among}."
    return f"A short program, checked by intervention, explains {'each' if faithful == tried else faithful} of {among}."


def programs_section(results: TaskResults) -> list[Block]:
    skipped = [f"{one.name} has no program: {one.no_census}." for one in results.models if one.no_census]
    if not results.censuses:
        return [Findings([*map(Text, skipped)])] if skipped else []
    found, blocks = algorithms(results), list[Block]()
    for place, algorithm in enumerate(found):
        title = f"Algorithm {algorithm.label}, in {counted(algorithm.count, 'seed')}"
        shown: list[Block] = [
            Text(_who_runs(algorithm, results), aside=_reach(algorithm, results)),
            Code(results.anchor(algorithm.label), str(algorithm.example.program)),
        ]
        blocks.append(Section(title, shown) if place < MOST_OPEN else Fold(title, shown))
    if not found:
        blocks.append(Findings([Text(census_sentence(results))]))
    caption = "The census: the seeds of each algorithm, and how the median one does."
    return [
        *blocks,
        Table(results.anchor("census"), _census_table(results), caption),
        Notes([HOW_TO_READ, _which_seeds(results), *skipped]),
        *_best_attempt(results),
        Fold("Every seed's check", [_checks(results)]),
    ]


def _who_runs(algorithm: Algorithm, results: TaskResults) -> str:
    groups = [
        f"{plural(len(seeds), 'seed')} {listing(str(seed.seed) for seed in seeds)} of {results.label(name)}"
        for name, seeds in algorithm.seeds.items()
    ]
    if algorithm.count == 1:
        return f"It is faithful to {groups[0]}."
    shown = f"seed {algorithm.example.seed} of {results.label(next(iter(algorithm.seeds)))}"
    return f"It is run by {'; and by '.join(groups)}. Each has its own faithful program, and this is that of {shown}."


def _reach(algorithm: Algorithm, results: TaskResults) -> str:
    """The program's own score, to set beside its networks' in the census."""
    reach = algorithm.example.reach
    # Rounded down, so that 100% means all. The inner rounding keeps 0.29 from becoming 28%.
    scores = [f"{int(round(100 * one.program, 6))}% at {results.spell_sizes(one.sizes)}" for one in reach]
    if not scores or results.task.score_baseline:
        return ""
    return f"With unlimited memory, its own share of right answers is {listing(scores)}."


def _census_table(results: TaskResults) -> pd.DataFrame:
    groups = [(one.label, name, seeds) for one in algorithms(results) for name, seeds in one.seeds.items()]
    groups += [(NONE_FOUND, name, census.unexplained) for name, census in results.censuses.items()]
    return pd.DataFrame(
        {"algorithm": label, "recording": name, "seeds": len(seeds), "which": _numbers(seeds)}
        | {
            f"at {results.spell_sizes(sizes)}": results.spell_error(
                results.errors(name, sizes)[[seed.seed for seed in seeds]].median()
            )
            for sizes in results.far_sizes
        }
        for label, name, seeds in groups
        if seeds
    )


def _which_seeds(results: TaskResults) -> str:
    tried = sum(len(census.seeds) for census in results.censuses.values())
    solved = sum(len(one.model_set.evidence) for one in results.models if one.census)
    if tried < solved:
        return f"Only the first seeds are decompiled: {tried} of the {solved} solved ones. For more, use --programs."
    return "Unsolved seeds are not decompiled."


def _best_attempt(results: TaskResults) -> list[Block]:
    """Of the programs that are not faithful, the one that comes nearest."""
    attempts = [
        (min(getattr(seed.scores, score) / bar for score, bar in BARS.items()), name, seed, seed.program)
        for name, census in results.censuses.items()
        for seed in census.unexplained
        if seed.program is not None
    ]
    if not attempts:
        return []
    _, name, seed, program = max(attempts, key=lambda attempt: attempt[0])
    warning = Text(f"It fails the check: {seed.fault}.", "This is NOT the network's program.")
    source = f"# NOT faithful to seed {seed.seed}.\n{program.source}"
    title = f"A failed attempt, on seed {seed.seed} of {results.label(name)}"
    return [Fold(title, [warning, Code(results.anchor("not-faithful"), source)], "not faithful")]


def _checks(results: TaskResults) -> Table:
    tables = {name: census.table() for name, census in results.censuses.items()}
    table = pd.concat(tables, names=["recording"]).reset_index(0)
    table = table[["recording", "seed", "faithful", "algorithm", *BARS, "fault"]]
    bars = listing(f"{score} {bar:g}" for score, bar in BARS.items())
    return Table(results.anchor("programs"), table, f"A program is faithful if it reaches {bars}.")


def _numbers(seeds: list[Decompiled]) -> str:
    return ", ".join(str(seed.seed) for seed in seeds)
