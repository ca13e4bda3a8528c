"""The `evaluate` command."""

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.figures import check_figure, save_figure
from ntm_probe.cli.tables import check_format, print_table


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
    import_: options.Import = None,
) -> None:
    """Score every seed on fresh episodes, at sizes within and beyond training."""
    from ntm_probe.analysis import limits
    from ntm_probe.recording.store import load_all

    check_format(format)
    opened, sizes, changes = load_all(recordings), options.sizes(at), options.assignments(set)
    limits.check_evaluate([limits.crowd_of(one, changes, checkpoint) for one in opened], sizes, episodes)
    check_figure(output)
    table = ntm_probe.evaluate(
        opened,
        at=sizes,
        episodes=episodes,
        set=changes,
        checkpoint=checkpoint,
        solved_below=solved_below,
        device=device,
    )
    print_table(table, format)
    save_figure(lambda: ntm_probe.plot_evaluation(table), output)
