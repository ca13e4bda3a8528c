"""The time and peak memory of every command and its Python function. Run it on an idle Linux machine.

    python benchmarks/commands.py                                  # everything, which takes a long while
    python benchmarks/commands.py --command patch test --task copy --model ntm-ff
    python benchmarks/commands.py --command ablate --axis length --cross

The whole cross product would take hours, so this is what is covered:

- usual: every command on every task and model, through Python in a warm process, on 2 seeds.
- seeds: every command on copy with `ntm-lstm`, on 10 seeds through Python and the command line, and on 100.
- episodes, length, locations: ten times the usual, one at a time, through Python, for every command that has that axis.
  Each axis takes the tasks and models in `timing.cases.COVER`; between them they hold every task and model.
  `--cross` takes every task and model on each of the four axes.
- headline: whole commands as the README gives them, on every task, with the first compilation and `--help`.

Headlines run on `recordings/published`, or train in full. All other cases run on what their own `record` case made: a
fixed 2,000 sequences, with traces. Such seeds have not learned, so the bar is raised until all count as solved. The
usual size is 128 locations and the command's own number of episodes (32 for `test` and `report`), at the top of the
training range of the task's first size, and at twice that (`show` and `patch`: the top alone). `patch` takes every part
of the state at three steps, since a whole sweep is quadratic in length by nature; a headline has a whole one. `compare`
sets a recording against a copy of itself. `report` leaves the programs to `decompile`.
`figures` draws and saves, as PNG, all that `-o` does for `summary`,
`evaluate`, `ablate`, `patch`, `test` and `compare`; the analyses behind them are not timed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing.cases import AXES, COMMANDS, HEADLINE, MODELS, TASKS, USUAL, plan
from timing.measure import Bench
from timing.tables import faster_than_work, headline_table, main_table


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, choices in {
        "command": COMMANDS,
        "task": TASKS,
        "model": MODELS,
        "axis": [USUAL, *AXES, HEADLINE],
    }.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices), help="only these")
    parser.add_argument("--cross", action="store_true", help="grow every task and model, not just the covering set")
    parser.add_argument("--csv", type=Path, default=Path("commands.csv"), help="where to write a row for each case")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="work here, and reuse the recordings of an earlier run"
    )
    return parser.parse_args()


def main() -> None:
    arguments, rows = read_arguments(), []
    cases = plan(arguments.command, arguments.task, arguments.model, arguments.axis, arguments.cross)
    if not cases:
        sys.exit("No case is of all those kinds; try --cross.")
    with tempfile.TemporaryDirectory() as temporary, Bench(arguments.keep or Path(temporary)) as bench:
        for number, case in enumerate(cases, 1):
            cost = bench.measure(case)
            print(f"{number:3}/{len(cases)} {case!s:76} {cost}", file=sys.stderr, flush=True)
            rows.append(case._asdict() | cost._asdict())
            pd.DataFrame(rows).round(4).to_csv(arguments.csv, index=False)  # So an interrupted run loses nothing.

    table = pd.DataFrame(rows)
    timed, failures = table[table["error"] == ""], int((table["error"] != "").sum())
    print(*filter(None, [main_table(timed), headline_table(timed), faster_than_work(timed)]), sep="\n\n")
    if failures:
        sys.exit(f"{failures} of {len(cases)} cases failed; {arguments.csv} has the errors.")


if __name__ == "__main__":
    main()
