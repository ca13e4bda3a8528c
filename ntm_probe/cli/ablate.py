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
        help="shift, sharpen, content, previous, location, erase, memory or recurrence; by default each of them. "
        "read-shift and the like touch one kind of head, and shift+sharpen removes two at once.",
    ),
]
PerSeed = Annotated[bool, typer.Option("--per-seed", help="Print each seed's own effect.")]


def ablate(
    recording: options.Recording,
    mechanisms: Mechanisms = None,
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
    from ntm_probe.analysis import limits

    format, sizes, changes = check_format(format), options.sizes(at), options.assignments(set)
    mechanisms = options.names(mechanisms)
    limits.check_ablate(limits.crowd_of(ntm_probe.load(recording), changes, checkpoint), mechanisms, sizes, episodes)
    check_figure(output)
    table = ntm_probe.ablate(
        recording,
        mechanisms,
        at=sizes,
        episodes=episodes,
        per_seed=per_seed,
        set=changes,
        checkpoint=checkpoint,
        solved_below=solved_below,
        device=device,
    )
    has_idle_columns = format == "table" and "unsolved" in table and not table["unsolved"].any()
    print_table(table.drop(columns=["unsolved", "unsolved_effect"]) if has_idle_columns else table, format)
    save_figure(lambda: ntm_probe.plot_ablations(table), output)
