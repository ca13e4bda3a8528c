"""`ntm_probe test`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.tables import check_format, note, print_table
lazy from ntm_probe.claims.verdicts import examine
lazy from ntm_probe.display import notes_of, with_notes
lazy from ntm_probe.reports.claim_files import check_destination, save_findings

BRIEF = ["claim", "sequences", "verdict", "seeds", "seeds_supporting", "untested", "unsolved", "score", "mechanisms"]


def test(
    recording: options.Recording,
    claims: Annotated[
        list[str] | None, typer.Argument(metavar="[CLAIM...]", help="By default, all the claims about the task.")
    ] = None,
    all_seeds: Annotated[bool, typer.Option("--all-seeds", help="Count unsolved seeds as evidence too.")] = False,
    solved_below: options.SolvedBelow = None,
    checkpoint: options.Checkpoint = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            "--episodes",
            min=1,
            parser=options.whole,
            metavar="N",
            help="Episodes in each run; each claim has a default.",
        ),
    ] = None,
    set: options.Set = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR|FILE",
            help="Save figures and per-seed data in a folder, or beside a main figure: .png, .svg or .pdf.",
        ),
    ] = None,
    format: options.Format = "table",
    device: options.Device = "auto",
    import_: options.Import = None,
) -> None:
    """Test claims about the mechanism, built in or imported, and give a verdict on each."""
    format, changes = check_format(format), options.assignments(set)
    opened = ntm_probe.load(recording)
    if output is not None:
        check_destination(output, opened.task, opened)
    examination = examine(
        recording,
        options.names(claims),
        all_seeds=all_seeds,
        solved_below=solved_below,
        checkpoint=checkpoint,
        episodes=episodes,
        set=changes,
        device=device,
    )
    if format == "table":
        _print_in_words(examination.table)
    else:
        print_table(examination.table, format)
    if output is not None:
        main, *others = save_findings(examination, output)
        note(f"Saved {main}, and {len(others)} more files beside it.")


def _print_in_words(table: pd.DataFrame) -> None:
    """The short columns as a table, and under it the sentences about each claim's last row."""
    print_table(with_notes(table.filter(BRIEF), []))
    for row in table.drop_duplicates("claim", keep="last").to_dict("records"):
        when = f" after {row['sequences']:,} sequences" if "sequences" in row else ""
        source = f"From {row['where']}" if row["where"] else "It says"
        print(f"\n{row['claim']} is {row['verdict']}{when}. {source}: {row['statement']}")
        for sentence in filter(None, (row["reason"], row["evidence"])):
            print(textwrap.fill(sentence, 120, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False))
    for sentence in notes_of(table):
        note(f"\n{sentence}")
