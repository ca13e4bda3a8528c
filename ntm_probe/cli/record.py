"""ntm_probe record"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.tables import check_format, note, print_table

Task = Annotated[str, Argument(metavar="TASK", help="A task, such as copy, or one of your own.")]
Model = Annotated[
    str | None,
    Option(
        "--model", metavar="NAME", help="MEMORY-CONTROLLER (by default ntm-lstm), lstm, lstm-matched or scripted-*."
    ),
]
Recipe = Annotated[str | None, Option("--recipe", metavar="default|general|paper", help="The settings to start from.")]
Repeated = list[str] | None


def record(
    task: Task,
    model: Model = None,
    seeds: Annotated[int, Option(parser=options.whole, metavar="N", help="How many seeds.")] = 1,
    first_seed: Annotated[int, Option(parser=options.whole, metavar="K", help="The first of them.")] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="The recording goes into DIR/TASK/NAME.")] = Path("recordings"),
    name: Annotated[str | None, Option(help="By default the model's, and every changed setting.")] = None,
    recipe: Recipe = None,
    without: Annotated[
        Repeated, Option(metavar="MECHANISM", help="Train without it, such as sharpen. Repeatable.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Settings from a file.")] = None,
    set: Annotated[
        Repeated, Option(metavar="KEY=VALUE", help="A setting; `settings TASK` lists them. Repeatable.")
    ] = None,
    vary: Annotated[Repeated, Option(metavar="KEY=A,B", help="Record a grid over these values. Repeatable.")] = None,
    checkpoints: Annotated[
        int | None, Option(parser=options.whole, metavar="N", help="Snapshots to keep from each seed's training.")
    ] = None,
    episodes: Annotated[
        int | None, Option(parser=options.whole, metavar="N", help="Episodes to trace: 64 at first, 0 for none.")
    ] = None,
    with_: Annotated[
        Repeated, Option("--with", metavar="memory|link|none", help="Trace the memory, or a DNC's links, too.")
    ] = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    workers: Annotated[
        int | None, Option(parser=options.whole, metavar="N", help="Processes. By default one for each core.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Train on this dask cluster.")] = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Train seeds and record their traces. Run it again to resume, or to add seeds."""
    check_format(format)
    recorded = ntm_probe.record(
        task, model, seeds, first_seed=first_seed, out=out, name=name, recipe=recipe, without=without or (),
        config=config, set=options.assignments(set), vary=options.lists(vary), checkpoints=checkpoints,
        episodes=episodes, with_=with_, device=device, engine=engine, workers=workers, scheduler=scheduler,
    )  # fmt: skip
    print_table(ntm_probe.summary(recorded), format)
    path = shlex.quote(str(recorded[0].path.parent if vary else recorded.path))
    first = [f"compare {path}"] if vary else [f"show {path} --seed {first_seed} -o episode.png", f"ablate {path}"]
    imports = "".join(f" --import {shlex.quote(target)}" for target in import_ or [])
    note("\nNext:" + "".join(f"\n  ntm_probe {line}{imports}" for line in [*first, f"report {path} -o report.html"]))
