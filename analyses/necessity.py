"""Are shift, sharpening and location addressing necessary for copy: in a trained model, and for learning?"""

import pandas as pd
from cells import GATES_SHUT, PUBLISHED, TRAINED
from shelf import draw, kept

import ntm_probe

MECHANISMS, SIZES = ["shift", "sharpen", "location"], {"length": [20, 120]}


def ablated() -> pd.DataFrame:
    recording = PUBLISHED / "copy" / "ntm-lstm"
    draw("necessity-ablated", ntm_probe.plot_ablations(ntm_probe.ablate(recording, MECHANISMS, at=SIZES)))
    return ntm_probe.ablate(recording, MECHANISMS, at=SIZES, per_seed=True)


def retrained() -> pd.DataFrame:
    """With a constant memory, rows that no head has reached by location stay alike, so failure would prove nothing.

    Restarts are off, so that a slow learner is not cut short.
    """
    grid = {"without": ["none", *MECHANISMS], "initial_memory": ["constant", "random"]}
    options = {"name": "retrained", "set": GATES_SHUT | {"restart_after": 0}, "out": TRAINED, "episodes": 0}
    table = ntm_probe.evaluate(ntm_probe.record("copy", seeds=10, vary=grid, **options), at=SIZES)
    draw("necessity-retrained", ntm_probe.plot_evaluation(table, "wrong_share"))
    return table


kept("necessity-ablated", ablated)
kept("necessity-retrained", retrained)
