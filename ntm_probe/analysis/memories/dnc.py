"""Reading a DNC's trace: whether a head went by the links, by content or by allocation."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from ntm_probe.analysis.memories.reader import MOST, Reader, Row, name_modes

READ_MODES, WRITE_MODES = ("backward", "content", "forward"), ("content", "allocation")
ROUTES = {
    "backward": "the links, backward",
    "content": "a match of its key",
    "forward": "the links, forward",
    "allocation": "the allocation of a free row",
}
ROUNDING = 1e-3


class DncReader(Reader):
    needs = ("allocation_gate", "read_mix", *(f"read_{mode}" for mode in READ_MODES))
    added = "write_add"
    gates = ("allocation_gate", "write_amount", "free_gate")
    rows = {
        "key": Row("its key"),
        "content": Row("by content", "strength", "β"),
        "backward": Row("links, backward"),
        "forward": Row("links, forward"),
        "mix": Row("read mode"),
        "weights": Row("weighting"),
        "erase": Row("it erases"),
        "add": Row("it adds"),
    }
    lesson = (
        "The write head mixes a look-up by content with the allocation, which favours the rows of lowest usage. The "
        "links record which row was written after which, and the free gate lowers the usage of a row that was read.",
        "A read head mixes a look-up by content with a move along the links, forward or backward, from its last place.",
    )

    def modes(self, trace: xr.Dataset, kind: str) -> dict[str, xr.DataArray]:
        """A read's mode is the one that gives it most weight. The links may lead nowhere, whatever their share."""
        if kind == "write":
            gate = trace["allocation_gate"]
            return {"mode": name_modes(gate, (gate.values > 0.5).astype(int), WRITE_MODES)}
        given = [
            trace["read_mix"].sel(mode=mode, drop=True) * trace[f"read_{mode}"].sum("location") for mode in READ_MODES
        ]
        return {"mode": name_modes(given[0], np.argmax(given, 0), READ_MODES)}

    def origin(self, head: Mapping[str, np.ndarray], step: int, location: int) -> str:
        weight = head["weights"][step, location]
        if {"mix", *READ_MODES} <= head.keys():
            given = {mode: head["mix"][step, at] * head[mode][step, location] for at, mode in enumerate(READ_MODES)}
        elif {"amount", "allocation_gate", "content", "allocation"} <= head.keys():
            gate, amount = head["allocation_gate"][step], head["amount"][step]
            shares = {"content": 1 - gate, "allocation": gate}
            given = {mode: amount * share * head[mode][step, location] for mode, share in shares.items()}
        else:
            return ""
        if abs(sum(given.values()) - weight) > ROUNDING:
            return "Its own addressing did not put it there."
        mode = max(given, key=given.__getitem__)
        if given[mode] <= MOST * weight:
            return "That weight comes by several routes."
        return f"Most of that comes from {ROUTES[mode]}."
