"""The `evaluate` command."""

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.tables import check_format, note, print_table


def evaluate(
    recordings: options.Recordings,
    at: options.At = None,
    episodes: options.Episodes = 64,
    set: options.Set = None,
    checkpoint: options.Checkpoint = None,
    solved_below: options.SolvedBelow = None,
    device: options.Device = "auto",
    output: options.Figure = None,
    format: options.Format = "table",
) -> None:
    """Score every seed on fresh episodes, at sizes within and beyond training."""
    check_format(format)
    if output:
        from ntm_probe.figures.style import check_figure_path, save

        check_figure_path(output)
    table = ntm_probe.evaluate(
        recordings,
        at=options.sizes(at),
        episodes=episodes,
        set=options.assignments(set),
        checkpoint=checkpoint,
        solved_below=solved_below,
        device=device,
    )
    print_table(table, format)
    if output:
        note(f"Saved {save(ntm_probe.plot_evaluation(table), output)}")
