"""Reading a DNC's trace: whether a head went by the links, by content or by allocation."""

import numpy as np
import xarray as xr

from ntm_probe.analysis.memories.reader import Reader, Row, name_modes

READ_MODES, WRITE_MODES = ("backward", "content", "forward"), ("content", "allocation")


class DncReader(Reader):
    needs = ("allocation_gate", "read_mix", *(f"read_{mode}" for mode in READ_MODES))
    added = "write_add"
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
