"""Which engine runs a model."""

from collections.abc import Collection, Iterable

import torch

from ntm_probe.models.controller import Values
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.ntm import NTM
from ntm_probe.models.rollout import Rollout, roll_out
from ntm_probe.tasks import Episodes


def run_tensors(
    model: NTM,
    episodes: Episodes,
    interventions: Iterable[Intervenes] = (),
    keep: Collection[str] | None = None,
    *,
    steps: range | None = None,
    state: Values | None = None,
    engine: str = "auto",
) -> Rollout:
    """Runs `steps` from `state`, where the model is, with no gradients. Traces and state are on the CPU."""
    with torch.no_grad():
        return roll_out(model, episodes, interventions, keep, steps, state)
