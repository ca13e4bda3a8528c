"""Runs every analysis, and so rewrites every table of results in the README, the manual and analyses/README.md."""

import argparse
import runpy

from shelf import RESULTS, ROOT

ANALYSES = (
    *("verdicts", "reach", "decompiling", "algorithms", "rewinding", "learning"),
    *("dnc", "necessity", "formation", "counter", "counting", "sorting"),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--afresh", action="store_true", help="delete the kept per-seed tables, and measure them again")
    if parser.parse_args().afresh:
        for table in RESULTS.rglob("*.csv"):
            if table.parent.name != "first-attempt":
                table.unlink()
    for analysis in ANALYSES:
        runpy.run_path(str(ROOT / "analyses" / f"{analysis}.py"), run_name="__main__")
