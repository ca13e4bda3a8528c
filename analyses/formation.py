"""When do copy's write sweep, read sweep and rewind form? It takes the feedforward NTM, since that one rewinds."""

import pandas as pd
from cells import TRAINED
from shelf import draw, kept

import ntm_probe


def first_signs() -> pd.DataFrame:
    recording = ntm_probe.record("copy", "ntm-ff", 10, name="forming", checkpoints=20, out=TRAINED, episodes=0)
    examined = ntm_probe.examine(recording, ["copy-array", "copy-rewind"], checkpoint="all")
    draw("formation", ntm_probe.plot_formation(examined))

    # A head sweeps when it is on one location and moves one place a step. Each row is the first snapshot that does.
    heads, claims = examined.heads, examined.seeds
    sweeping = heads[(heads["focus"] > 0.5) & (heads["move"].abs() > 0.8)]
    events = {
        "write_sweep": sweeping[(sweeping["head"] == "write 0") & (sweeping["phase"] == "input")],
        "read_sweep": sweeping[(sweeping["head"] == "read 0") & (sweeping["phase"] == "output")],
        "rewind": claims[(claims["claim"] == "copy-rewind") & claims["supports"]],
    }
    table = ntm_probe.summary(recording)[["seed", "solved_at"]]
    for event, rows in events.items():
        table[event] = table["seed"].map(rows.groupby("seed")["sequences"].min())
    return table


kept("formation", first_signs)
