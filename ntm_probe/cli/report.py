"""`ntm_probe report`."""

from pathlib import Path
from typing import Annotated

import typer

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.compare import Baseline


def report(
    recordings: options.Recordings,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    baseline: Baseline = None,
    at: options.At = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, parser=options.whole, metavar="N", help="Episodes at each size. By default 64; a claim has its own."
        ),
    ] = None,
    intervene: options.InterveneEach = None,
    programs: Annotated[
        int,
        typer.Option(
            min=0, parser=options.whole, metavar="N", help="Decompile the first N solved seeds of each recording."
        ),
    ] = 10,
    solved_below: options.SolvedBelow = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The report's heading.")] = None,
    device: options.Device = "auto",
    import_: options.Import = None,
) -> None:
    """Run every analysis, and write the results as one HTML file that works offline."""
    ntm_probe.report(
        recordings,
        output,
        baseline=baseline,
        at=options.sizes(at),
        episodes=episodes,
        interventions=options.each_imported(intervene, import_),
        programs=programs,
        solved_below=solved_below,
        title=title,
        device=device,
    )
    print(f"Wrote {output}")
