"""The `decompile` command."""

import textwrap
import zlib
from pathlib import Path
from typing import Annotated

import typer

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.cli.tables import check_format, note, print_table
from ntm_probe.errors import ProbeError
from ntm_probe.files import check_replaceable, replace_file
lazy from ntm_probe.programs.results import Algorithm, Census, Decompiled


def decompile(
    recording: options.Recording,
    check: Annotated[
        Path | None, typer.Option("--check", metavar="FILE.py", help="Check this program, and search for none.")
    ] = None,
    at: options.At = None,
    seed: Annotated[
        list[int] | None, typer.Option("--seed", parser=options.whole, metavar="K", help="Only this seed. Repeatable.")
    ] = None,
    set: options.Set = None,
    checkpoint: options.Checkpoint = None,
    solved_below: options.SolvedBelow = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Save the programs, as seed-000.py and so on.")
    ] = None,
    format: options.Format = "table",
    import_: options.Import = None,
) -> None:
    """Turn each seed into a short program, and check by intervention that the network runs it."""
    format, sizes, changes = check_format(format), options.sizes(at), options.assignments(set)
    program, opened = ntm_probe.Program.load(check) if check else None, ntm_probe.load(recording)
    if output is not None:
        output = output.expanduser()
        _check_folder(output, seed or opened.seeds)
    census = ntm_probe.take_census(
        opened, check=program, at=sizes, seeds=seed, set=changes, checkpoint=checkpoint, solved_below=solved_below
    )
    if format == "table":
        print(*_listings(census, with_source=program is None), sep="\n", end="")
        print_table(census.table().drop(columns=["program", "fault", "network_far", "program_far"], errors="ignore"))
    else:
        print_table(census.table(), format)
    if output is not None:
        _save(census, output)


def _listings(census: Census, with_source: bool) -> list[str]:
    """Each algorithm once, and then each seed that has none."""
    blocks = [
        _heading(algorithm, len(census.seeds)) + _indented(algorithm.program.source)
        for algorithm in census.algorithms
        if with_source
    ]
    for seed in census.unexplained:
        if seed.program is not None and with_source:
            heading = f"Seed {_name(seed)} has NO faithful program. The best attempt, below, fails: {seed.fault}.\n"
            blocks.append(heading + _indented(seed.program.source))
        elif seed.program is not None:
            blocks.append(f"It is not faithful to seed {_name(seed)}: {seed.fault}.")
    return [*blocks, "" if with_source else "\n"] if blocks else []


def _heading(algorithm: Algorithm, total: int) -> str:
    seeds = algorithm.seeds
    lines = [f"Algorithm {algorithm.label}, in {len(seeds)} of {total} seeds: {', '.join(map(_name, seeds))}"]
    lines += textwrap.wrap(f"{'; '.join(algorithm.example.outline).capitalize()}.", 100)
    for own, *reaches in zip(algorithm.example.reach, *(seed.reach for seed in seeds), strict=True):
        sizes = ", ".join(f"{name}={size}" for name, size in own.sizes.items())
        networks = " to ".join(dict.fromkeys(_percent(pick(one.network for one in reaches)) for pick in (min, max)))
        lines.append(f"Vectors right at {sizes}: program {_percent(own.program)}, networks {networks}")
    if any(str(seed.program) != str(algorithm.program) for seed in seeds):
        lines.append(
            f"This is the program of seed {_name(algorithm.example)}. Some of the others differ in their details."
        )
    return "\n".join(lines) + "\n"


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(100 * share + 1e-9)}%"


def _name(seed: Decompiled) -> str:
    return str(seed.seed) if seed.sequences is None else f"{seed.seed} at {seed.sequences:,}"


def _indented(source: str) -> str:
    return "\n" + textwrap.indent(source, "    ")


def _check_folder(folder: Path, seeds: list[int]) -> None:
    """Refuses before the work. A program that someone has edited is theirs, and is not replaced."""
    if (nearest := next(one for one in (folder, *folder.absolute().parents) if one.exists())).is_file():
        raise ProbeError(f"cannot write into {str(folder)!r}: {str(nearest)!r} is a file, not a folder")
    for seed in seeds:
        for path in [*folder.glob(f"seed-{seed:03d}.py"), *folder.glob(f"seed-{seed:03d}-?????????.py")]:
            check_replaceable(path)
            heading, _, source = path.read_text("utf-8", "replace").partition("\n")
            if not heading.endswith(_stamp(source)):
                raise ProbeError(f"{path} was edited, or is not from decompile; move it, or give another folder")


def _stamp(text: str) -> str:
    return f"[ntm_probe decompile {zlib.crc32(text.encode()):08x}]"


def _save(census: Census, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    found = [(seed, seed.program.source) for seed in census.seeds if seed.program is not None]
    for seed, source in found:
        verdict = (
            f"Faithful to seed {_name(seed)}."
            if seed.faithful
            else f"NOT faithful to seed {_name(seed)}: {seed.fault}."
        )
        replace_file(folder / f"{seed.name}.py", f"# {' '.join(verdict.split())} {_stamp(source)}\n{source}".encode())
    note(f"Saved {len(found)} of {len(census.seeds)} programs in {folder}")
