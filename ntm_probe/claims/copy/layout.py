"""What the claims about copy share: the lengths to try, and which heads do the work."""

import numpy as np

from ntm_probe.models.machine import Machine

LAGS = range(-2, 3)


def locations(model: Machine) -> int:
    return model.shapes["memory"][0]


def usual_length(model: Machine) -> int:
    """The longest training length, or less if the memory would be crowded."""
    return int(np.clip(locations(model) * 2 // 3, 4, 20))


def busiest_reader(read: np.ndarray, write: np.ndarray, length: int) -> tuple[int, float]:
    """The read head that best retraces a write head, at a lag of up to two steps, and their correlation.

    Weightings are [episode, step, head, location]. Each head's mean is taken away, so two parked heads score nothing.
    """
    item = np.arange(length - LAGS[-1])

    def path(weights: np.ndarray) -> np.ndarray:
        moving = (weights - weights.mean(1, keepdims=True)).swapaxes(0, 2).reshape(weights.shape[2], -1)
        return moving / (np.linalg.norm(moving, axis=1, keepdims=True) + 1e-3)

    fits = np.stack([path(read[:, length + 1 + item + lag]) @ path(write[:, item]).T for lag in LAGS], -1)
    return int(fits.max((1, 2)).argmax()), float(fits.max())
