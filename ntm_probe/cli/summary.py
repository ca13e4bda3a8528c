"""ntm_probe summary"""

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.figures import check_figure, save_figure
from ntm_probe.cli.tables import check_format, print_table


def summary(
    recordings: options.Recordings,
    solved_below: options.SolvedBelow = None,
    output: options.Figure = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Say which seeds learned, when, and how well. The figure is their learning curves."""
    check_format(format)
    check_figure(output)
    print_table(ntm_probe.summary(recordings, solved_below), format)
    save_figure(lambda: ntm_probe.plot_curves(recordings), output)
