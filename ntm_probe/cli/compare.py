"""The `compare` command."""

import textwrap
from typing import Annotated

import typer
lazy import pandas as pd

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.figures import check_figure, save_figure
from ntm_probe.cli.tables import check_format, note, print_table
from ntm_probe.errors import choose
lazy from ntm_probe.analysis.compare import RESULT, Comparison

Baseline = Annotated[
    str | None,
    typer.Option(metavar="REC", help="Compare with this one alone: its name, its folder, or KEY=VALUE in a grid."),
]
Rows = Annotated[
    str, typer.Option(metavar="effects|claims|seeds|models", help="What a row is. Try claims with --format json.")
]


def compare(
    recordings: options.Recordings,
    baseline: Baseline = None,
    at: options.At = None,
    episodes: options.Episodes = 128,
    rows: Rows = "effects",
    set: options.Set = None,
    solved_below: options.SolvedBelow = None,
    device: options.Device = "auto",
    output: options.Figure = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Compare models of one task, or the settings of a grid, and judge the paper's claims that compare them."""
    format, rows = check_format(format), choose("kind of row", rows, ["effects", "claims", "seeds", "models"])
    check_figure(output)
    measured = ntm_probe.measure_contest(
        recordings,
        baseline=baseline,
        at=options.sizes(at),
        episodes=episodes,
        set=options.assignments(set),
        solved_below=solved_below,
        device=device,
    )
    effects = ntm_probe.compare(measured)
    _print(effects, ntm_probe.compare_claims(measured), rows, format)
    save_figure(lambda: ntm_probe.plot_comparison(effects), output)


def _print(effects: pd.DataFrame, claims: pd.DataFrame, rows: str, format: str) -> None:
    comparison = Comparison.of(effects)
    if rows != "effects":
        print_table(
            {"claims": claims, "seeds": comparison.per_seed, "models": comparison.models.convert_dtypes()}[rows], format
        )
        return
    if format == "table":  # Each model's facts once, and not in every row.
        print_table(comparison.side_by_side())
        print()
    print_table(effects[RESULT] if format == "table" else effects, format)
    for claim in claims.to_dict("records"):
        note(f"\n{claim['claim']}: {claim['verdict']} ({claim['a']} against {claim['b']})")
        note(textwrap.indent(textwrap.fill(f"{claim['statement']} {claim['reason']}", 116), "    "))
