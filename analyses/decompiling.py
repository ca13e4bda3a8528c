"""For how many solved seeds does `decompile` find a faithful program? Arguments choose some of the rows, by name."""

import sys
from functools import partial

import pandas as pd
from new_tasks import Filter, Mirror, Stutter, SwapLists, XorLists
from study import HERE, keep, published, recorded

import ntm_probe
from ntm_probe.models.scripted import SCRIPTS

RESULTS = HERE / "results" / "decompiling"
PUBLISHED = [("copy", "ntm-ff"), *((task, "ntm-lstm") for task in ("copy", "repeat-copy", "recall", "ngrams", "sort"))]
TRAINED = [("copy", "dnc-lstm"), *((task, "ntm-lstm") for task in ("queue", "stack", "copy-series"))]
NEW_TASKS = [task.name for task in (Stutter, Mirror, Filter, SwapLists, XorLists)]
NOISY = ["rewind", "wait", "links", "ring", "free", "loop", "lookup", "counter", "selection"]
SMALL = {"locations": 48}  # Scripts run in PyTorch, which is slow in a large memory.


def of_scripts(names: list[str], noise: float) -> pd.DataFrame:
    tables = []
    for name in names:
        script = SCRIPTS[name]
        fits = script.task != "sort" and name != "scripted-copies"
        changes = {"noise": noise, **(SMALL if fits else {}), **script.defaults}
        recording = recorded(script.task, seeds=1, model=name, set=changes)
        tables.append(ntm_probe.decompile(recording).assign(task=script.task, model=name))
    return pd.concat(tables)


def of_seeds(recording: ntm_probe.Recording) -> pd.DataFrame:
    """Only the solved seeds, since the others have no algorithm to find."""
    summary = ntm_probe.summary(recording)
    solved = summary.seed[summary.solved].tolist()
    table = ntm_probe.decompile(recording, seeds=solved) if solved else pd.DataFrame(columns=["seed"])
    return table.assign(task=recording.task.name, model=recording.name)


def of_published(task: str, model: str) -> pd.DataFrame:
    return of_seeds(published(task, model))


def of_trained(task: str, model: str, seeds: int, recipe: str = "default") -> pd.DataFrame:
    return of_seeds(recorded(task, seeds, model=model, recipe=recipe))


def failures_of_repeat_copy() -> pd.DataFrame:
    """Each published seed that has a faithful program, diagnosed beyond its training sizes."""
    found, sizes = pd.read_csv(RESULTS / "repeat-copy-ntm-lstm.csv"), {"length": [5, 10, 20], "repeats": [10, 20]}
    tables = [
        ntm_probe.decompile(published("repeat-copy"), seeds=[row.seed], check=row.program, at=sizes)
        for row in found[found.faithful].itertuples()
    ]
    return pd.concat(tables).drop(columns="program")


ROWS = {
    **{f"{task}-{model}": partial(of_published, task, model) for task, model in PUBLISHED},
    **{f"{task}-{model}": partial(of_trained, task, model, 10) for task, model in TRAINED},
    "queue-ntm-lstm-general": partial(of_trained, "queue", "ntm-lstm", 10, "general"),
    **{f"new-{task}": partial(of_trained, task, "ntm-lstm", 5) for task in NEW_TASKS},
    "scripts": partial(of_scripts, list(SCRIPTS), noise=0),
    "scripts-noisy": partial(of_scripts, [f"scripted-{name}" for name in NOISY], noise=0.1),
}
STUDIES = ROWS | {"failures": failures_of_repeat_copy}

for row in sys.argv[1:] or STUDIES:
    keep(f"decompiling/{row}", STUDIES[row]())

files = {row: RESULTS / f"{row}.csv" for row in ROWS}
seeds = pd.concat({row: pd.read_csv(file) for row, file in files.items() if file.exists()}, names=["row"])
seeds["lines"] = seeds.program.str.count("\n").where(seeds.faithful)
shares = seeds.groupby("row", sort=False).agg(
    models=("seed", "size"), faithful=("faithful", "sum"), algorithms=("algorithm", "nunique"), longest=("lines", "max")
)
keep("decompiling", shares.reset_index())
print(shares)
