"""Checking that what a user hands in for scoring is the logits of these very episodes."""

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError
from ntm_probe.labels import as_plain, is_labelled
from ntm_probe.tasks.episodes import Episodes

DIMS = "episode", "step", "output_channel"
#: An untrained model's logits may all lie just above 0. Probabilities of bits, even an untrained model's, reach higher.
NEAR_ZERO = 0.4


def read_logits(episodes: Episodes, given: ArrayLike) -> np.ndarray:
    """Logits [episode, step, output_channel]. An xarray is read by its labels."""
    shape = episodes.target.shape
    logits = as_plain(given, DIMS, shape, "the array of logits") if is_labelled(given) else np.asarray(given)
    if logits.shape != shape:
        raise ProbeError(
            f"the logits of these episodes must have shape {shape}, [{', '.join(DIMS)}], not {logits.shape}"
        )
    if logits.dtype.kind not in "fi":
        raise ProbeError(f"logits must be signed numbers, not {logits.dtype}")
    if _look_like_probabilities(logits[episodes.scored]):
        raise ProbeError(
            "these values all lie from 0 to 1, so they look like probabilities, and not logits; "
            "pass the trace's `logits`, or, if they are logits after all, call `score_logits`"
        )
    return logits


def _look_like_probabilities(values: np.ndarray) -> bool:
    return bool((values > NEAR_ZERO).any() and not ((values < 0) | (values > 1)).any())
