"""From a row for each case to the tables in docs/speed.md."""

import pandas as pd

from timing.cases import (
    AXES,
    COMMANDS,
    COMPILING,
    FACTOR,
    HEADLINE,
    PYTHON,
    REFERENCE,
    REFERENCE_SEEDS,
    SEEDS,
    SHELL,
    USUAL,
)

ALLOWED = 1.2 * FACTOR  # A fifth more, for the noise in two single timings.
LEAST_MEGABYTES = 20  # Less than this is the allocator's noise, so it is no base for a ratio.


def growth(rows: pd.DataFrame) -> pd.DataFrame:
    """Each grown case, with how many times its CPU `time` and its added `memory` are those at the usual size."""
    rows = rows[rows["interface"] == PYTHON]
    rows = rows.assign(time=rows["cpu_seconds"], memory=rows["added_megabytes"].clip(lower=LEAST_MEGABYTES))
    grown = rows[rows["axis"].isin(AXES)]
    grown = grown.assign(seeds=grown["seeds"].mask(grown["axis"] == "seeds", grown["seeds"] // FACTOR))
    keys = ["command", "task", "model", "seeds"]
    both = grown.merge(rows.loc[rows["axis"] == USUAL, [*keys, "time", "memory"]], on=keys, suffixes=("", "_usual"))
    return both.assign(time=both["time"] / both["time_usual"], memory=both["memory"] / both["memory_usual"])


def main_table(rows: pd.DataFrame) -> str:
    usual, factors = rows[rows["axis"] == USUAL], growth(rows)
    is_reference = (usual[["task", "model", "seeds"]] == [*REFERENCE, REFERENCE_SEEDS]).all(axis=1)

    def cells(command: str) -> list[str]:
        own = usual["command"] == command
        reference, pairs = usual[own & is_reference].set_index("interface"), usual[own & (usual["seeds"] == SEEDS)]
        times = [_seconds(reference.at[way, "seconds"]) if way in reference.index else "" for way in (PYTHON, SHELL)]
        memory = _gigabytes(reference["peak_megabytes"].iloc[-1]) if len(reference) else ""
        worst = factors[factors["command"] == command].groupby("axis")[["time", "memory"]].max()
        grown = [
            "{:.1f}× the time, {:.1f}× the memory".format(*worst.loc[axis]) if axis in worst.index else ""
            for axis in AXES
        ]
        return [f"`{command}`", *times, memory, _spread(pairs), *grown]

    body = [row for row in map(cells, COMMANDS) if any(row[1:])]
    header = ["Command", "Python, s", "Shell, s", "GB", "Any task and model, s", *(f"{FACTOR}× {a}" for a in AXES)]
    legend = (
        f"The first three figures are for {REFERENCE_SEEDS} seeds of `{REFERENCE[1]}` on {REFERENCE[0]}; GB is the "
        f"peak of the whole command. The fourth is the median and the slowest over tasks and models, on {SEEDS} "
        "seeds. Each of the others is how many times the CPU time and the added memory grew, at worst."
    )
    return f"{_markdown(header, body)}\n\n{legend}" if body else ""


def headline_table(rows: pd.DataFrame) -> str:
    body = [
        [
            f"`{row.line}`, the first time" if row.line == COMPILING.line else f"`{row.line}`",
            _seconds(row.seconds),
            _gigabytes(row.peak_megabytes),
        ]
        for row in rows[rows["axis"] == HEADLINE].itertuples()
    ]
    return _markdown(["Whole command", "Seconds", "GB"], body) if body else ""


def faster_than_work(rows: pd.DataFrame) -> str:
    factors = growth(rows)
    lines = [
        f"- {row.command} on {row.task} with {row.model}, {FACTOR}× {row.axis}: {row.time:.1f} times the CPU time, "
        f"and {row.memory:.1f} times the memory"
        for row in factors[factors[["time", "memory"]].max(axis=1) > ALLOWED].itertuples()
    ]
    verdict = f"{len(lines)} of {len(factors)} cases grew faster than their work (over {ALLOWED:g} times)."
    return "\n".join([verdict, *lines]) if len(factors) else ""


def _spread(pairs: pd.DataFrame) -> str:
    if pairs.empty:
        return ""
    slowest = pairs.loc[pairs["seconds"].idxmax()]
    return f"{_seconds(pairs['seconds'].median())}; {_seconds(slowest.seconds)} ({slowest.task}, `{slowest.model}`)"


def _seconds(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 1 else 1}f}" if seconds >= 0.005 else "<0.01"


def _gigabytes(megabytes: float) -> str:
    return f"{megabytes / 1000:.2f}"


def _markdown(header: list[str], body: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *body]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
