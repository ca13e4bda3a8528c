"""What a report calls each recording. Every sentence, table and figure then uses that one name."""

from dataclasses import replace

import pandas as pd

from ntm_probe.analysis.grids import axes_of
from ntm_probe.analysis.model_sets import ModelSet
from ntm_probe.analysis.scores import spell
from ntm_probe.wording import LONGEST_LISTING


def cell_names(model_sets: list[ModelSet]) -> list[str] | None:
    """If a few settings of one model tell the recordings apart, each one's values of those, such as `locations=32`."""
    settings = pd.DataFrame([one.varied for one in model_sets])
    if settings.empty or "model" in settings:
        return None
    names = [spell({str(axis): level for axis, level in cell.items()}) for cell in axes_of(settings).to_dict("records")]
    is_usable = len(set(names)) == len(model_sets) and max(map(len, names)) <= LONGEST_LISTING
    return names if is_usable else None


def as_cells(model_sets: list[ModelSet]) -> list[ModelSet]:
    """The cells of a grid take the names of their settings, unless the user has named them."""
    names = cell_names(model_sets)
    if names is None or not all(one.settings["model"] in one.name for one in model_sets):
        return model_sets
    return [replace(one, name=name) for one, name in zip(model_sets, names, strict=True)]
