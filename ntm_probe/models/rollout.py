"""Running a model over episodes: all that is the same on every engine, and the plain PyTorch loop over steps."""

import math
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.edits import Edit, Intervenes, apply_all, hold
from ntm_probe.models.hooks import INPUT, OUTPUT, HookPoint, Values
from ntm_probe.resources import check_memory
from ntm_probe.tasks import Episodes
lazy from ntm_probe.models.machine import Machine

PROBABILITY_FLOOR = 1e-7  # Keeps the cost of an output that was set to exactly 0 or 1 finite.
LEAST_SLOPE = 1e-30  # Of the sigmoid. It keeps the gradient by such an output finite.


class Rollout(NamedTuple):
    traces: Values  # Each [episode, step, ...], for the steps that were run.
    state: Values  # Each [episode, ...], after the last of them.


class Stretch(NamedTuple):
    """Some consecutive steps of a batch, ready for an engine."""

    steps: range
    seen: Tensor  # [episode, step, input_channel], encoded, for those steps alone
    valid: Tensor  # [episode, step], for those steps alone
    state: Values  # before the first of them
    edits: Sequence[Edit]
    keep: Collection[str]


def unroll(model: Machine, stretch: Stretch) -> Rollout:
    """The loop over steps, in PyTorch. An episode that has ended keeps its state, and its traces are 0."""
    edits: dict[str, list[Edit]] = {}
    for edit in stretch.edits:
        edits.setdefault(edit.hook, []).append(edit)
    values: Values = {}
    points = model.hooks
    state, history = stretch.state, []
    all_valid = stretch.valid.all(0).tolist()
    valid = stretch.valid.to(stretch.seen.device)

    def hook(name: str, value: Tensor) -> Tensor:
        value = apply_all(edits[name], points[name], value, step) if name in edits else value
        values[name] = value.view_as(value) if value.requires_grad else value  # So that it has a gradient of its own.
        return values[name]

    for index, step in enumerate(stretch.steps):  # noqa: B007 (the hook reads `step`)
        model.step(stretch.seen[:, index], state, hook)
        history.append([values[name] for name in stretch.keep])
        state = {
            name: values[name] if all_valid[index] else _where(valid[:, index], values[name], last)
            for name, last in state.items()
        }
    traces = {}
    for name, each_step in zip(stretch.keep, zip(*history, strict=True), strict=True):
        trace = torch.stack(each_step, 1)
        traces[name] = trace if all(all_valid) else _where(valid, trace, 0)
        _collect_grad(traces[name], each_step)
    return Rollout(traces, state)


def _collect_grad(trace: Tensor, each_step: Sequence[Tensor]) -> None:
    """Makes a backward pass fill `trace.grad`. A trace is a copy, and the gradient flows through the originals."""
    alive, gradient = weakref.ref(trace), None

    def collect(step: int, part: Tensor | None) -> None:
        nonlocal gradient
        if (trace := alive()) is not None and part is not None:
            if gradient is None:
                gradient = torch.zeros_like(trace)
            gradient[:, step] += part.detach()
            trace.grad = gradient

    for step, value in enumerate(each_step):
        if value.requires_grad:
            value.register_hook(partial(collect, step))


def roll_out(
    model: Machine,
    episodes: Episodes,
    interventions: Iterable[Intervenes] = (),
    keep: Collection[str] | None = None,
    steps: range | None = None,
    state: Values | None = None,
    engine: Callable[[Machine, Stretch], Rollout] = unroll,
) -> Rollout:
    """Runs `steps` (by default all) from `state` (by default the initial one), and traces the hook points in `keep`."""
    check_fit(model, episodes)
    keep, steps = hooks_to_keep(model, keep), range(episodes.steps) if steps is None else steps
    needed = model.footprint.run_bytes(len(episodes), len(steps), keep)
    check_memory(needed, "this run", "run fewer episodes, or name fewer hook points in `keep`")
    _check_start(model, episodes, steps, state)

    @cache
    def intact(hook: str) -> Tensor:
        return roll_out(model, episodes, keep=[hook], engine=engine).traces[hook]

    edits = removal_edits(model, torch.from_numpy(episodes.valid))
    for intervention in listed_interventions(interventions):
        edits += intervention.edits(model, episodes, intact)
    _check_fired(edits, steps)

    # The input and the output lie outside the loop, since neither depends on the state that the other leaves.
    part, like = slice(steps.start, steps.stop), model.initial_memory
    valid = torch.from_numpy(episodes.valid[:, part])
    inputs = _edit_all_steps("input", INPUT, torch.tensor(episodes.input[:, part]).to(like), edits, steps)
    seen = model.encode(inputs, torch.from_numpy(episodes.shown[:, part]).to(like)).to(like)
    inner_edits = [edit for edit in edits if edit.hook not in ("input", "output")]
    inner_keep = list(dict.fromkeys(name for name in [*keep, "logits"] if name not in ("input", "output")))
    state = model.initial_state(len(episodes)) if state is None else state
    traces, state = engine(model, Stretch(steps, seen, valid, state, inner_edits, inner_keep))

    traces["input"] = inputs
    is_edited = any(edit.hook == "output" for edit in edits)
    if is_edited or "output" in keep:
        output = _where(valid.to(like.device), traces["logits"].sigmoid(), 0)
        traces["output"] = _edit_all_steps("output", OUTPUT, output, edits, steps)
    if is_edited:  # Scores are taken from the logits.
        changed = traces["output"] != output
        logits = traces["logits"]
        if traces["output"].requires_grad:  # Where the output is unchanged this adds 0, but with the edit's gradient.
            slope = (logits.sigmoid() * (-logits).sigmoid()).detach().clamp(min=LEAST_SLOPE)
            logits = logits + (traces["output"] - output) / slope
        traces["logits"] = torch.where(changed, traces["output"].logit(PROBABILITY_FLOOR), logits)
    for name in ("input", "logits", "output") if is_edited else ("input", "output"):
        if name in keep and traces[name].requires_grad:
            traces[name].retain_grad()
    return Rollout({name: traces[name] for name in keep}, state)


def listed_interventions(interventions: Intervenes | Iterable[Intervenes]) -> list[Intervenes]:
    """One intervention or several, checked, as a list."""
    listed = list(interventions) if isinstance(interventions, Iterable) else [interventions]
    for intervention in listed:
        if isinstance(intervention, str):
            raise ProbeError("a name is not an intervention; pass keep= for hook points, or Without(mechanism)")
        if isinstance(intervention, type):
            raise ProbeError(f"{intervention.__name__} is a kind of intervention; call it with its hook point")
        if not hasattr(intervention, "edits"):
            raise ProbeError(f"a {type(intervention).__name__} is not an intervention; a function goes inside Apply")
    return listed


def cost_in_bits(episodes: Episodes, logits: Tensor) -> Tensor:
    """[episode]: the cross-entropy over the scored steps. Its gradient is exact even where the output is sure."""
    target = torch.from_numpy(episodes.target).to(logits)
    nats = -(target * logsigmoid(logits) + (1 - target) * logsigmoid(-logits)).sum(-1)
    return _where(torch.from_numpy(episodes.scored).to(logits.device), nats, 0).sum(1) / math.log(2)


def hooks_to_keep(model: Machine, keep: Collection[str] | None) -> list[str]:
    """The hook points named in `keep`, checked; by default, all that are not kept on request alone."""
    points = model.hooks
    if keep is None:
        return points.traced
    return [choose("hook point", name, points) for name in ([keep] if isinstance(keep, str) else keep)]


def removal_edits(model: Machine, when: Tensor) -> list[Edit]:
    """The edits that keep a model without the mechanisms that it was built without."""
    return [hold(hook, value, when) for hook, value in model.held(model.without).items()]


def _edit_all_steps(hook: str, point: HookPoint, trace: Tensor, edits: list[Edit], steps: range) -> Tensor:
    own = [edit for edit in edits if edit.hook == hook]
    if not own:
        return trace
    return torch.stack([apply_all(own, point, trace[:, index], step) for index, step in enumerate(steps)], 1)


def check_fit(model: Machine, episodes: Episodes) -> None:
    if not isinstance(episodes, Episodes):
        raise ProbeError(f"expected episodes, such as recording.task.sample(16), not a {type(episodes).__name__}")
    controller, task = model.controller, episodes.task
    if (controller.inputs, controller.outputs) != (task.inputs, task.outputs):
        raise ProbeError(
            f"the model has {controller.inputs} inputs and {controller.outputs} outputs, "
            f"but {task.name} episodes have {task.inputs} and {task.outputs}"
        )


def _check_start(model: Machine, episodes: Episodes, steps: range, state: Values | None) -> None:
    if steps.step != 1 or not 0 <= steps.start < steps.stop <= episodes.steps:
        raise ProbeError(f"steps must be one or more in a row within range({episodes.steps}), not {steps}")
    if state is not None:
        given, wanted = (
            {name: tuple(value.shape) for name, value in values.items()}
            for values in (state, model.initial_state(len(episodes)))
        )
        if given != wanted:
            raise ProbeError(f"the state must have the shapes {wanted}, not {given}")


def _check_fired(edits: list[Edit], steps: range) -> None:
    for edit in edits:
        if not edit.when[:, steps.start : steps.stop].any():
            raise ProbeError(f"the intervention at {edit.hook} would never fire in steps {steps[0]} to {steps[-1]}")


def _where(chosen: Tensor, value: Tensor, other: Tensor | float) -> Tensor:
    return torch.where(chosen.view(*chosen.shape, *[1] * (value.ndim - chosen.ndim)), value, other)
