"""Does an NTM learn a discrete algorithm? The census of programs, for trained seeds and for scripts."""

import pandas as pd
from cells import DNC, GENERAL, NTM_FF, NTM_LSTM, PAPER, PAPER_TASKS, PLAIN, STREAMS, Cell
from new_tasks import Filter, Mirror, Stutter, SwapLists, XorLists
from shelf import NOTHING, RESULTS, kept, publish, share_of, tally

import ntm_probe
from ntm_probe.models.scripted import SCRIPTS

NEW_TASKS = {
    Stutter: "give each vector twice",
    Filter: "give only the flagged vectors",
    Mirror: "give the list forwards and then backwards",
    SwapLists: "give the second list and then the first",
    XorLists: "give the exclusive or of two lists",
}
NOISY = ["rewind", "wait", "links", "ring", "free", "loop", "lookup", "counter", "selection"]
SMALL = {"locations": 48}  # Scripts run in PyTorch, which is slow in a large memory.


def of_scripts(names: list[str], noise: float) -> pd.DataFrame:
    tables = []
    for name in names:
        script = SCRIPTS[name]
        fits = script.task != "sort" and name != "scripted-copies"
        changes = {"noise": noise, **(SMALL if fits else {}), **script.defaults}
        recording = Cell(script.task, name, seeds=1, changes=changes).recording()
        tables.append(ntm_probe.decompile(recording).assign(task=script.task, model=name))
    return pd.concat(tables)


def failures(cell: Cell) -> pd.DataFrame:
    """Each repeat-copy seed that has a faithful program, diagnosed beyond its training sizes."""
    recording, sizes = cell.first_ten.recording(), {"length": [5, 10, 20], "repeats": [10, 20]}
    tables = [
        ntm_probe.decompile(recording, seeds=[row.seed], check=row.program, at=sizes)
        for row in cell.programs().query("faithful").itertuples()
    ]
    return pd.concat(tables).drop(columns="program")


def census(cell: Cell) -> dict[str, str]:
    seeds = cell.programs()
    faithful = seeds.query("faithful")
    return {
        "Task": cell.task,
        "Cell": f"`{cell.name}`",
        "Faithful, of the solved seeds": share_of(seeds["faithful"]),
        "Algorithms": tally(faithful["algorithm"]),
        "Most lines": NOTHING if faithful.empty else str(faithful["program"].str.count("\n").max()),
    }


kinds = (NTM_LSTM, NTM_FF, {"copy": PAPER["copy"], "queue": GENERAL["queue"]}, PLAIN, {"copy": DNC["copy"]})
cells = [kind[task] for task in PAPER_TASKS + STREAMS for kind in kinds if task in kind]
publish("analyses/README.md", "census", [census(cell) for cell in cells])

rows = []
for task, meaning in NEW_TASKS.items():
    first = pd.read_csv(RESULTS / "decompiling" / "first-attempt" / f"new-{task.name}.csv")  # It cannot be made again.
    tables = {"At the first attempt": first, "Today": Cell(task.name, seeds=5).programs()}
    shares = {
        when: share_of(seeds["faithful"]) if len(seeds) else "no seed solves it" for when, seeds in tables.items()
    }
    rows.append({"Task": task.name, "Is": meaning} | shares)
publish("docs/programs.md", "new tasks", rows)

kept("decompiling/scripts", lambda: of_scripts(list(SCRIPTS), noise=0))
kept("decompiling/scripts-noisy", lambda: of_scripts([f"scripted-{name}" for name in NOISY], noise=0.1))
kept("decompiling/failures", lambda: failures(NTM_LSTM["repeat-copy"]))
kept("decompiling/failures-whole-memory", lambda: failures(PLAIN["repeat-copy"]))
