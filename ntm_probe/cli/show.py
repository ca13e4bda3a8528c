"""`ntm_probe show`."""

from pathlib import Path
from typing import Annotated

import typer

import ntm_probe
from ntm_probe.cli import options


def show(
    recording: options.Recording,
    seed: Annotated[
        int | None,
        typer.Option(parser=options.whole, metavar="K", help="Which seed. By default, the first solved one."),
    ] = None,
    at: options.At = None,
    set: options.Set = None,
    checkpoint: options.Checkpoint = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="MECHANISM", help="Show the run without this beside the intact one. Join several with +."),
    ] = None,
    intervene: options.InterveneEach = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="A run for each value, such as sharpness=1,2,3 for a scripted model."),
    ] = None,
    episode: Annotated[
        int, typer.Option(min=0, parser=options.whole, metavar="K", help="Another number gives other data.")
    ] = 0,
    check: Annotated[
        Path | None, typer.Option("--check", metavar="FILE.py", help="In the explorer, check and show this program.")
    ] = None,
    program: Annotated[bool, typer.Option(help="In the explorer, find the seed's program and show it.")] = True,
    crop: Annotated[bool, typer.Option(help="Show only the locations in use.")] = True,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A figure (.png, .svg, .pdf) or the explorer (.html). By default trace.png; with --vary, trace.html.",
        ),
    ] = None,
    import_: options.Import = None,
) -> None:
    """Draw one episode, or write a page that steps through it."""
    output = output or Path("trace.html" if vary or check else "trace.png")
    sizes, changes, varied = options.sizes(at), options.assignments(set), options.lists(vary)
    removals = options.names(without)
    ntm_probe.show(
        recording,
        seed=seed,
        at=sizes,
        set=changes,
        checkpoint=checkpoint,
        without=removals,
        interventions=options.each_imported(intervene, import_),
        vary=varied,
        episode=episode,
        program=check or program,
        crop=crop,
        output=output,
    )
    print(f"Wrote {output}")
