"""`gradients`: how the cost, or a metric, answers to a small change at each hook point."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
import xarray as xr
from torch import Tensor

from ntm_probe.engines.run import label
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.base import hooks_named
from ntm_probe.models.edits import Edit, Intervenes
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine, check_is_model
from ntm_probe.models.metrics import Metric, check_shape, hooks_needed, metric_name, the_metric
from ntm_probe.models.rollout import check_fit, cost_in_bits, hooks_to_keep, listed_interventions, roll_out
from ntm_probe.resources import check_memory
from ntm_probe.tasks import Episodes

BLANK = 0.01  # A row is blank if it is shorter than this share of the longest row that its episode ever has.


def gradients(
    model: Machine,
    episodes: Episodes,
    hooks: str | Sequence[str] | None = None,
    metric: Metric | None = None,
    *,
    interventions: Iterable[Intervenes] = (),
    blank_rows: bool = False,
) -> xr.Dataset:
    """The gradient of the cost in bits, summed over the episodes, by each hook point. It is labelled like a trace.

    An entry says how the cost would change if that one number were raised, and the run went on from there.
    `metric(episodes, logits)` takes the place of the cost, and is given tensors.

    A head compares rows by their direction, and the least change turns a blank row right round. Its gradient is huge,
    and holds only for changes as small as the row. So it is NaN in `memory`, and in the weighting that writes to it,
    unless `blank_rows` is true.
    """
    check_is_model(model)
    check_fit(model, episodes)
    points, metric = model.hooks, cost_in_bits if metric is None else metric
    hooks = hooks_to_keep(model, None) if hooks is None else hooks_named(hooks, points)
    needed = model.footprint.tape_bytes(len(episodes), episodes.steps)
    check_memory(2 * needed, "the gradients of this run", "run fewer episodes")
    has_blanks = bool(model.heads) and not blank_rows
    by_row = [hook for hook in hooks if has_blanks and hook in ("memory", model.heads.get("write"))]
    taps, given = _Taps(hooks), hooks_needed(metric, points)

    with torch.enable_grad():
        keep = ["logits", *given, *(["memory"] if by_row else [])]
        traces = roll_out(model, episodes, [*listed_interventions(interventions), taps], keep).traces
        total = _total(metric(episodes, traces["logits"], **{name: traces[name] for name in given}), metric, episodes)
        found = taps.gradients(total)
    if by_row:
        lengths = traces["memory"].detach().norm(dim=-1).cpu()
        blank = (lengths < BLANK * lengths.amax((1, 2), keepdim=True)) & torch.from_numpy(episodes.valid)[..., None]
        for hook in by_row:
            found[hook].masked_fill_(blank[..., None] if hook == "memory" else blank[:, :, None], torch.nan)

    labelled = label(model, episodes, found).drop_vars("initial_memory", errors="ignore")
    for hook in hooks:  # A gradient has none of its hook point's range.
        labelled[hook].attrs |= {"meaning": f"the gradient of {metric_name(metric)} by {hook}", "range": "any"}
    return labelled


class _Taps:
    """An intervention that adds 0 to some hook points at every step. The gradients by those zeros are the answer."""

    def __init__(self, hooks: Sequence[str]) -> None:
        self.zeros: dict[str, list[Tensor]] = {hook: [] for hook in hooks}

    def edits(self, model: Machine, episodes: Episodes, intact: object) -> list[Edit]:
        for hook in self.zeros:
            shape = len(episodes), *model.shapes[hook]
            self.zeros[hook] = [model.initial_memory.new_zeros(shape).requires_grad_() for _ in range(episodes.steps)]
        return [Edit(hook, torch.from_numpy(episodes.valid), function=partial(self._add, hook)) for hook in self.zeros]

    def _add(self, hook: str, value: Tensor, step: int) -> Tensor:
        return value + self.zeros[hook][step]

    def gradients(self, total: Tensor) -> Values:
        zeros = [zero for each_step in self.zeros.values() for zero in each_step]
        # If no smooth path leads from a hook point to the total, its gradient is 0.
        parts = iter(torch.autograd.grad(total + 0 * zeros[0].sum(), zeros, materialize_grads=True))
        return {hook: torch.stack([next(parts) for _ in steps], 1).cpu() for hook, steps in self.zeros.items()}


def _total(value: object, metric: Metric, episodes: Episodes) -> Tensor:
    name = the_metric(metric)
    if not isinstance(value, Tensor) or not value.is_floating_point():
        kind = value.dtype if isinstance(value, Tensor) else type(value).__name__
        raise ProbeError(f"for its gradient, {name} must give a tensor of real numbers, not {kind}")
    if value.ndim:
        check_shape(name, tuple(value.shape), episodes)
    if not value.requires_grad and metric is not cost_in_bits:
        raise ProbeError(f"{name} has no gradient; look for a comparison, `detach` or NumPy in it")
    return value.sum()
