"""The `evaluate` command."""

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.figures import check_figure, save_figure
from ntm_probe.cli.tables import check_format, print_table


def evaluate(
    recordings: options.Recordings,
    at: options.At = None,
    episodes: options.Episodes = 64,
    intervene: options.Intervene = None,
    metric: options.Metric = None,
    set: options.Set = None,
    checkpoint: options.Checkpoint = None,
    solved_below: options.SolvedBelow = None,
    device: options.Device = "auto",
    output: options.Figure = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Score every seed on fresh episodes, at sizes within and beyond training."""
    check_format(format)
    check_figure(output)
    table = ntm_probe.evaluate(
        recordings,
        at=options.sizes(at),
        episodes=episodes,
        interventions=options.imported(intervene, import_),
        metric=options.imported(metric, import_),
        set=options.assignments(set),
        checkpoint=checkpoint,
        solved_below=solved_below,
        device=device,
    )
    print_table(table, format)
    save_figure(lambda: ntm_probe.plot_evaluation(table), output)
