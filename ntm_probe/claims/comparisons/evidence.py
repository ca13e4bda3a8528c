"""What a claim can ask of two models: how they are built, and how they differ on a measure."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ntm_probe import statistics
from ntm_probe.analysis.comparison_scores import ComparisonScores
from ntm_probe.analysis.contrasts import time_ratio
from ntm_probe.analysis.model_sets import ModelSet, is_scripted
from ntm_probe.analysis.scores import FEW_WRONG
from ntm_probe.analysis.sizes import is_beyond_training
from ntm_probe.models.describe import architecture_of
from ntm_probe.models.mechanisms import removal_of
from ntm_probe.models.network import Network
from ntm_probe.registry import is_built_in

#: The parts of an architecture, and the settings of each. All other settings belong to the training recipe.
PARTS = {
    "controller": ("controller",),
    "controller size": ("layers", "units"),
    "memory": ("memory", "reads_after_write"),
    "heads": ("read_heads", "write_heads"),
    "locations": ("locations",),
    "columns": ("columns",),
    "initial memory": ("initial_memory",),
    "shifts": ("max_shift", "shift_form"),
    "mechanisms": ("without",),
}


class Evidence(NamedTuple):
    """How `a` differs from `b`. The claim holds if the effect lies below `null`."""

    what: str
    estimate: statistics.Estimate
    null: float = 0.0


def design(model_set: ModelSet) -> dict[str, Any]:
    """The settings that a network was trained with, and what it was trained without. Empty for other controllers."""
    model = model_set.model
    if not (isinstance(model.controller, Network) and is_built_in(model.controller)):
        return {}
    groups = architecture_of(model, model_set.task).groups
    settings = {"controller": type(model.controller).__name__.lower(), "memory": model.memory.name, "read_heads": 0}
    return (
        settings
        | {key: value for group in groups for key, value in group}
        | {"without": removal_of(model.without, model.removals)}
    )


def any_design(model_set: ModelSet) -> dict[str, Any]:
    """As `design`, but of other controllers it gives the little that is known. All scripts count as one kind."""
    model = model_set.model
    controller = "script" if is_scripted(model) else type(model.controller).__name__
    return design(model_set) or {"controller": controller, "memory": model.memory.name, "without": model.without}


def parts_that_differ(a: ModelSet, b: ModelSet) -> list[str]:
    own, other = design(a), design(b)
    return [part for part, keys in PARTS.items() if any(own.get(key) != other.get(key) for key in keys)]


def sooner(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Evidence:
    unknown = statistics.Estimate.unmeasured("Models that were trained elsewhere have no record of their training.")
    estimate = unknown if a.times is None or b.times is None else time_ratio(a, b)
    return Evidence("The ratio of sequences to solve", estimate, null=1.0)


def lower(measure: str, what: str) -> Callable[[ComparisonScores, ModelSet, ModelSet], Evidence]:
    """Compares one of the task's measures over the training range."""

    def weigh(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Evidence:
        return Evidence(what, statistics.unpaired(*(measured.scores[one.name][0][measure] for one in (a, b))))

    return weigh


def further(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Evidence:
    """Compares wrong bits, since by cost a model that slips once, with confidence, loses to one that guesses."""
    what, shares = "The difference in the share of wrong bits beyond training", [wrong_beyond(measured, a)]
    if shares[0] is None:
        return Evidence(what, statistics.Estimate.unmeasured("No size beyond training was measured."))
    return Evidence(what, statistics.unpaired(shares[0], wrong_beyond(measured, b)))


def no_less_far(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Evidence:
    """As `further`, but `a` may be worse by up to FEW_WRONG: no test can show that a difference is exactly 0."""
    own = wrong_beyond(measured, a)
    if own is None:
        return further(measured, a, b)
    beyond_margin = statistics.unpaired(own - FEW_WRONG, wrong_beyond(measured, b))
    shifted = {name: getattr(beyond_margin, name) + FEW_WRONG for name in ("effect", "low", "high")}
    what = f"Tested against a margin of {FEW_WRONG}, the difference in the share of wrong bits beyond training"
    return Evidence(what, replace(beyond_margin, **shifted), null=FEW_WRONG)


def wrong_beyond(measured: ComparisonScores, model_set: ModelSet) -> Any:
    """[seed, episode]: the share of wrong bits, averaged over the sizes beyond training. None if there are none."""
    beyond = [
        scores for trial, scores in measured.by_trial(model_set) if is_beyond_training(measured.task, trial.sizes)
    ]
    return np.mean([scores["wrong_share"] for scores in beyond], 0) if beyond else None
