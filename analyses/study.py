"""What the studies share: where their recordings and results lie. Running this file runs them all."""

import runpy
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import ntm_probe

HERE = Path(__file__).resolve().parent
RECORDINGS = HERE.parent / "recordings"
STUDIES = ("verdicts", "learning", "necessity", "algorithms", "formation", "counting", "sorting", "decompiling")


def published(task: str, model: str = "ntm-lstm") -> ntm_probe.Recording:
    """Seeds 0 to 9, as shipped."""
    return ntm_probe.load(RECORDINGS / "published" / task / model)


def recorded(task: str, seeds: int = 10, **options: Any) -> Any:
    """Trains whatever has not been trained yet."""
    return ntm_probe.record(task, seeds=seeds, out=RECORDINGS / "study", episodes=0, **options)


def keep(name: str, result: pd.DataFrame | Figure) -> None:
    """Saves a table or a figure in results/."""
    path = HERE / "results" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(result, Figure):
        result.savefig(path.with_suffix(".png"), dpi=110)
    else:
        result.to_csv(path.with_suffix(".csv"), index=False, float_format="%.4g")


if __name__ == "__main__":
    for study in STUDIES:
        runpy.run_path(str(HERE / f"{study}.py"))
