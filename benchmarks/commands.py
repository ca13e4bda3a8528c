"""Wall time and peak memory of whole commands, start-up included, in an empty folder. Run it on an idle machine.

    python benchmarks/commands.py

The first command compiles the kernel into a cache of its own. Memory is that of all the command's processes together.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PUBLISHED = Path(__file__).resolve().parents[1] / "recordings" / "published"
COPY = "recordings/copy/ntm-lstm"
COMMANDS = [
    "record copy --seeds 10 --name compiling",
    "record copy --seeds 10",
    "--help",
    f"summary {COPY}",
    f"show {COPY} -o copy.png",
    f"evaluate {COPY}",
    f"ablate {COPY} --at length=20,120",
    f"patch {COPY} read_weights memory controller --at length=20",
    *(f"test published/{task}/ntm-lstm" for task in ("copy", "repeat-copy", "recall", "ngrams", "sort")),
    "compare published/copy",
    "report published/copy -o report.html",
    "record copy --seeds 5 --vary locations=32,128 --vary max_shift=1,2 --out grid",
    "report grid -o grid.html",
    "record copy --seeds 10 --checkpoints 20 --name forming",
    "test recordings/copy/forming --checkpoint all",
]


def measure(command: str, folder: Path) -> tuple[float, int]:
    """Seconds, and the most bytes held."""
    arguments = [sys.executable, "-m", "ntm_probe", *shlex.split(command)]
    environment, began, peak = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}, time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(one.memory_info().rss for one in [parent, *parent.children(recursive=True)]))
                process.wait(0.1)
    if process.returncode:
        sys.exit(f"{command} failed:\n{(folder / 'log').read_text()}")
    return time.perf_counter() - began, peak


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "published").symlink_to(PUBLISHED)
        for command in COMMANDS:
            seconds, peak = measure(command, Path(name))
            print(f"{seconds:7.2f} s {peak / 1e6:6.0f} MB  ntm_probe {command}", flush=True)


if __name__ == "__main__":
    main()
