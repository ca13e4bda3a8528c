"""Times experiments over all ten published seeds: python benchmarks/experiments.py [search] [probe] [own]

`search` finds repeat-copy's counter, and `probe` reads it from the memory. `own` times a user's interventions against
the built-in mechanism that they restate. Each is run once on a tiny case first, which compiles the kernel.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import ntm_probe

RECORDING = Path(__file__).parents[1] / "recordings" / "published" / "repeat-copy" / "ntm-lstm"
TINY = {"at": {"length": 1, "repeats": 2}, "episodes": 2}
ROUNDS = 3


def timed(label: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label:52}{time.perf_counter() - wall:7.2f} s, and {time.process_time() - cpu:6.2f} s of CPU")


def search() -> None:
    ntm_probe.patch(ntm_probe.load(RECORDING).model(0), "controller_cell", "repeat-copy", step=0, rank=1, **TINY)
    options = {"corrupt": "repeats", "step": 12, "rank": 1}
    timed("patch controller_cell --rank 1 --step 12", lambda: ntm_probe.patch(RECORDING, "controller_cell", **options))


def probe() -> None:
    ntm_probe.evaluate(RECORDING, **TINY)
    timed("probe of memory for repeats_left", lambda: ntm_probe.probe(RECORDING, "memory", "repeats_left"))


def own() -> None:
    """The forms take turns, so that a change in the machine's speed falls on all alike."""
    recording, no_content = ntm_probe.load(RECORDING), ntm_probe.Set(["read_gate", "write_gate"], 0)
    forms = {"the built-in": "content", "a user's Set": no_content, "a function that makes it": lambda *_: no_content}
    ntm_probe.ablate(recording, "content", **TINY)
    for name, form in ROUNDS * list(forms.items()):
        timed(f"ablate content, as {name}", lambda form=form: ntm_probe.ablate(recording, form, at={"length": 10}))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (search, probe, own)}
    for name in sys.argv[1:] or cases:
        cases[name]()
