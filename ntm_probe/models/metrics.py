"""A user's metric: a function of the episodes and the logits, which gives a number for each episode."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ntm_probe.errors import ProbeError
from ntm_probe.registry import faults_of, signature_of
from ntm_probe.tasks import Episodes

#: `metric(episodes, logits)`. Any further argument that is named after a hook point is given its trace.
type Metric = Callable[..., Any]


def metric_name(metric: Metric) -> str:
    name = getattr(metric, "__name__", "")
    return name if name.isidentifier() else "metric"


def the_metric(metric: Metric) -> str:
    """As a message calls it. A lambda has no name."""
    return "the metric" if metric_name(metric) == "metric" else f"the metric {metric_name(metric)}"


def hooks_needed(metric: Metric, points: Mapping[str, Any]) -> list[str]:
    """The hook points, of those that a model has, whose traces the metric is given after the logits."""
    if not callable(metric):
        raise ProbeError(f"a metric is a function of the episodes and the logits, not a {type(metric).__name__}")
    signature = signature_of(metric)
    needed = [name for name in list(signature.parameters)[2:] if name in points]
    try:
        signature.bind("episodes", "logits", **dict.fromkeys(needed))
    except TypeError as error:
        raise ProbeError(
            f"{metric_name(metric)} must take the episodes, the logits, and then only this model's hook points: {error}"
        ) from None
    return needed


def measure_with(
    metric: Metric, episodes: Episodes, logits: np.ndarray, traces: Mapping[str, np.ndarray]
) -> np.ndarray:
    """[episode]: the metric's values, checked. It is given a copy of the episodes, which other runs share."""
    name = the_metric(metric)
    with faults_of(name):
        given = metric(episodes[:], logits, **traces)
        values = np.asarray(given)
    if values.dtype.kind not in "biuf":
        raise ProbeError(f"{name} must give a number for each episode, not a {type(given).__name__}")
    check_shape(name, values.shape, episodes)
    if not np.isfinite(values).all() and np.isfinite(logits).all():
        raise ProbeError(f"{name} gave NaN or infinity for episode {np.isfinite(values).argmin()}")
    return values.astype(np.float64)


def check_shape(name: str, shape: tuple[int, ...], episodes: Episodes) -> None:
    if shape != (len(episodes),):
        got = f"shape {shape}" if shape else "a single value"
        raise ProbeError(f"{name} must give one number for each of the {len(episodes)} episodes, not {got}")
