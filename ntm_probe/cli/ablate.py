"""The `ablate` command."""

from typing import Annotated

import typer

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.figures import check_figure, save_figure
from ntm_probe.cli.tables import check_format, print_table

Mechanisms = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[MECHANISM]...",
        help="By default each that the model has; a wrong name lists them. A+B removes two at once, and a name that "
        "starts with read- or write- touches one kind of head.",
    ),
]
PerSeed = Annotated[bool, typer.Option("--per-seed", help="Print each seed's own effect.")]


def ablate(
    recording: options.Recording,
    mechanisms: Mechanisms = None,
    intervene: options.InterveneEach = None,
    metric: options.Metric = None,
    at: options.At = None,
    episodes: options.Episodes = 64,
    per_seed: PerSeed = False,
    set: options.Set = None,
    checkpoint: options.Checkpoint = None,
    solved_below: options.SolvedBelow = None,
    device: options.Device = "auto",
    output: options.Figure = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Remove each mechanism from the trained models, and measure the added wrong bits and cost."""
    format = check_format(format)
    check_figure(output)
    names, own = options.names(mechanisms), options.each_imported(intervene, import_)
    table = ntm_probe.ablate(
        recording,
        {name: name for name in names} | own if own else names,
        metric=options.imported(metric, import_),
        at=options.sizes(at),
        episodes=episodes,
        per_seed=per_seed,
        set=options.assignments(set),
        checkpoint=checkpoint,
        solved_below=solved_below,
        device=device,
    )
    has_idle_columns = format == "table" and "unsolved" in table and not table["unsolved"].any()
    print_table(table.drop(columns=["unsolved", "unsolved_effect"]) if has_idle_columns else table, format)
    save_figure(lambda: ntm_probe.plot_ablations(table), output)
