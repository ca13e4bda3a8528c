"""The `patch` command."""

import re
from typing import Annotated

import typer

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.figures import check_figure, save_figure
from ntm_probe.cli.tables import check_format, print_table
from ntm_probe.errors import ProbeError
from ntm_probe.numerals import MINUS_SIGNS

Hooks = Annotated[
    list[str] | None,
    typer.Argument(metavar="HOOK", help="Hook points, such as memory. By default, each part of the state."),
]
Corrupt = Annotated[
    str | None,
    typer.Option(
        metavar="KIND",
        help="How a pair differs: one of the task's corruptions, such as item; a size, such as repeats; head-position "
        "(the default for weightings alone), read-position or write-position; or a name in the --import file.",
    ),
]
Step = Annotated[str | None, typer.Option(metavar="A,B-C", help="Patch only at these steps.")]
FromStep = Annotated[
    int | None, typer.Option(parser=options.whole, metavar="STEP", help="Take every patch from this step.")
]
By = Annotated[
    str | None, typer.Option(metavar="DIMENSION", help="Patch one part at a time, such as one head or location.")
]
Rank = Annotated[
    int | None,
    typer.Option(parser=options.whole, metavar="K", help="Learn the K directions that carry it, and patch only those."),
]


def patch(
    recording: options.Recording,
    hooks: Hooks = None,
    corrupt: Corrupt = None,
    at: options.At = None,
    episodes: options.Episodes = 64,
    step: Step = None,
    from_step: FromStep = None,
    by: By = None,
    rank: Rank = None,
    intervene: options.Intervene = None,
    set: options.Set = None,
    checkpoint: options.Checkpoint = None,
    solved_below: options.SolvedBelow = None,
    device: options.Device = "auto",
    output: options.Figure = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Trace where the answer is carried: patch each hook point at each step, between clean and corrupted runs."""
    check_format(format)
    check_figure(output)
    own = options.defined_in(import_).get(corrupt or "")
    table = ntm_probe.patch(
        recording,
        options.names(hooks) or ["state"],
        corrupt=own if callable(own) or isinstance(own, list | dict | ntm_probe.Intervention) else corrupt,
        at=options.sizes(at),
        episodes=episodes,
        step=None if step is None else read_steps(step),
        from_step=from_step,
        by=by,
        rank=rank,
        interventions=options.imported(intervene, import_),
        set=options.assignments(set),
        checkpoint=checkpoint,
        solved_below=solved_below,
        device=device,
    )
    print_table(table, format)
    save_figure(lambda: ntm_probe.plot_patch(table), output)


def read_steps(text: str) -> list[int]:
    """
    >>> read_steps("3, 10-12")
    [3, 10, 11, 12]
    """
    steps: list[int] = []
    for part in options.listed("step", text.translate(MINUS_SIGNS)):
        found = re.fullmatch(r"(-?\d{1,6})(?:-(\d{1,6}))?", part.replace(" ", ""))
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise ProbeError(f"expected steps such as 3,10-12, not {text!r}")
        steps += range(int(found[1]), int(found[2] or found[1]) + 1)
    return steps
