"""From a seed's stored weights to its model."""

from collections.abc import Mapping
from typing import Any

import safetensors.torch

from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.footprint import FLOAT
from ntm_probe.models.machine import Machine
from ntm_probe.recording.format import MANIFEST, WEIGHTS
from ntm_probe.training.settings import Settings, settable


def restore(
    settings: Settings, seed: int, weights: bytes, changes: Mapping[str, Any] | None = None, file: str = WEIGHTS
) -> Machine:
    """The model, with `changes` to settings that need no retraining: `locations`, or any setting of a script."""
    changes = {
        choose(f"{settings.model} setting", key, settable(settings)): value for key, value in (changes or {}).items()
    }
    if settings.is_script:  # A script is its settings and its seed.
        return Settings.from_flat(settings.flat() | changes).build(seed)
    for key in changes.keys() - {"locations"}:
        raise ProbeError(f"{key} cannot change without retraining; on a trained model only locations can")
    misfit = ProbeError(f"{file} does not hold the weights of the model that {MANIFEST} describes")
    if len(weights) < FLOAT * settings.parameters:  # Before a far larger model is built.
        raise misfit
    model = settings.build(seed)
    try:
        model.load_state_dict(safetensors.torch.load(weights))
    except RuntimeError, safetensors.SafetensorError:
        raise misfit from None
    if not all(value.isfinite().all() for value in model.state_dict().values()):
        raise ProbeError(f"{file} holds weights that are NaN or infinite")
    return (model.resized(model.memory.updated(changes).locations) if changes else model).eval()
