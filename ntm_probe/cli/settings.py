"""ntm_probe settings"""

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.record import Model, Recipe, Task
from ntm_probe.cli.tables import check_format, print_table


def settings(
    task: Task,
    model: Model = None,
    recipe: Recipe = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """List every key for --set, with its default and its meaning."""
    check_format(format)
    print_table(ntm_probe.settings(task, model or "ntm-lstm", recipe or "default"), format)
