"""Is repeat-copy's count one direction of the LSTM's cell? It makes the tutorial's patch, under two recipes."""

from functools import partial

import pandas as pd
from cells import NTM_LSTM, PLAIN, Cell
from shelf import kept, publish, share_of

import ntm_probe

PATCHES = {"clean-into-corrupted": "the run goes on to 10", "corrupted-into-clean": "the run stops early"}


def search(cell: Cell) -> pd.DataFrame:
    """Of the solved seeds among the first ten."""
    recording = cell.first_ten.recording()
    models = {seed: recording.model(seed) for seed in cell.scores().query("solved and seed < 10")["seed"]}
    found = ntm_probe.patch(models, "controller_cell", task=cell.task, corrupt="repeats", step=12, rank=1)
    return found.drop(columns=["directions", "places"])


rows = []
for recipe, cell in {"default": NTM_LSTM["repeat-copy"], "whole-memory": PLAIN["repeat-copy"]}.items():
    for direction, seeds in kept(f"cells/{cell.task}/{cell.name}/counter", partial(search, cell)).groupby("direction"):
        medians = {
            f"`{name}`": f"{seeds[name].median():.2f}" for name in ("restored", "answer_restored", "answer_whole")
        }
        rows.append(
            {"Recipe": recipe, "Patch": PATCHES[direction], "`found`": share_of(seeds["finding"] == "found")}
            | medians
            | {"`random`, at most": f"{seeds['random'].max():z.2f}"}
        )
publish("docs/subspaces.md", "counter", rows)
