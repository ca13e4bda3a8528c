"""The evidence for each claim about recall."""

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.figures.claims import draw_conditions, draw_seeds
from ntm_probe.figures.style import BLUE, ORANGE, new_figure, styled


@styled()
def plot_lookup(measured: xr.Dataset) -> Figure:
    figure = new_figure(9, 3.1)
    numbers, follows = figure.subplots(1, 2)
    labels = {
        "intact": "intact",
        "other_key": "another query's keys",
        "moved_item": "item moved in the memory",
        "no_shift": "no read shift",
    }
    draw_conditions(numbers, measured, labels)
    for rows, colour in zip(measured["rows"].to_numpy(), (ORANGE, BLUE), strict=True):
        draw_seeds(follows, measured["follows"].sel(rows=rows), colour, f"{rows} rows")
    follows.set(title="Which rows carry the answer", xlabel="vector of the answer", xticks=measured["part"])
    follows.set(ylabel="bits that follow (share)", ylim=(-0.05, 1.05))
    follows.legend()
    return figure


@styled()
def plot_digest(measured: xr.Dataset) -> Figure:
    figure = new_figure(10, 3.4)
    numbers, decoys = figure.subplots(1, 2, width_ratios=[2, 3])
    labels = {
        "intact": "no decoy",
        "moved_item": "item moved in the memory",
        "worst_decoy": "against the worst decoy",
        "at_flag": "… g = 0 until the closing flag",
        "at_last_vector": "… g = 0 but at the last vector",
        "no_lookup": "g = 0 throughout",
        "one_head": "one head tells them apart (share)",
    }
    draw_conditions(numbers, measured, labels)
    for gate, colour in zip(measured["gate"].to_numpy(), (BLUE, ORANGE), strict=True):
        draw_seeds(decoys, measured["by_decoy"].sel(gate=gate), colour, f"gate {gate}")
    names = measured["decoy"].values.tolist()
    decoys.set_xticks(names, [name.replace(", ", "\n") for name in names])
    decoys.set(xlabel="the vector in which the decoy differs, and its place", ylabel="agreement (0 is a tie)")
    decoys.set_ylim(-1.05, 1.05)
    decoys.legend()
    return figure


@styled()
def plot_flag(measured: xr.Dataset) -> Figure:
    figure = new_figure(8, 2.8)
    labels = {
        "at_flag": "one look-up at the closing flag beats every decoy",
        "by_flags": "the writes at the flags move the answer",
        "by_vectors": "the writes within the items move it",
        "serves_as_key": "a row within an item serves as a key (weight)",
    }
    draw_conditions(figure.subplots(), measured, labels)
    return figure


PLOTS = {"recall-lookup": plot_lookup, "recall-digest": plot_digest, "recall-flag": plot_flag}
