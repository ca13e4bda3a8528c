"""What the causal tests share: a model's answers under interventions, and how well they agree with some bits."""

from collections.abc import Iterable

import numpy as np

from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.base import Intervention
from ntm_probe.interventions.heads import Without
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes

#: Bars on `agreement`. Between the two, a test has neither passed nor failed.
HOLDS, BREAKS = 0.7, 0.4


def traces(model: Machine, episodes: Episodes, *keep: str) -> dict[str, np.ndarray]:
    """Some hook points in a run with no interventions, each [episode, step, ...]."""
    return {name: trace.numpy() for name, trace in run_tensors(model, episodes, keep=keep).traces.items()}


def state_after(model: Machine, episodes: Episodes, step: int) -> dict[str, np.ndarray]:
    """All that `step` hands to the next, each [episode, ...]."""
    state = run_tensors(model, episodes, keep=["logits"], steps=range(step + 1)).state
    return {name: value.numpy() for name, value in state.items()}


def answers(model: Machine, episodes: Episodes, *interventions: Intervention) -> np.ndarray:
    """The data bits [episode, output step, bit] that the model gives, on episodes of one size."""
    logits = run_tensors(model, episodes, interventions, ["logits"]).traces["logits"].numpy()
    return logits[:, episodes.during("output")[0], : episodes.task.data_bits] > 0


def agreement(given: np.ndarray, expected: np.ndarray, axis: int | Iterable[int] | None = None) -> np.ndarray:
    """1 where all bits are as expected, 0 by chance, and −1 where all are inverted.

    >>> float(agreement(np.array([1, 1, 0, 0]), np.array([1, 1, 0, 1])))
    0.5
    """
    return 2 * np.mean(given == expected, tuple(axis) if isinstance(axis, Iterable) else axis) - 1


def followed(given: np.ndarray, inverted: np.ndarray, axis: int | Iterable[int] | None = None) -> np.ndarray:
    """The share of bits that are those of a donor in which they were all `inverted`: 0 if none, and 1 if all."""
    return (agreement(given, inverted, axis) + 1) / 2


def without(model: Machine, mechanism: str, **selectors: object) -> list[Intervention]:
    """What removes a mechanism: nothing, if the model was built without it."""
    return [Without(mechanism, **selectors)] if mechanism in model.mechanisms else []  # type: ignore[arg-type]


def can_be_resized(model: Machine) -> bool:
    """Whether rows can be added to its memory. They cannot if each was learned."""
    return "initial_memory" not in dict(model.named_parameters())


def has_identical_rows(model: Machine) -> bool:
    """Whether unwritten rows are all alike, so that no key can tell them apart."""
    return bool((model.initial_memory == model.initial_memory[:1]).all())
