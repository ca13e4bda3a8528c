"""The usual mistakes in a controller or a memory, found by running a model on random input."""

import copy

import torch
from torch import Tensor

from ntm_probe.checks.faults import checking, require
from ntm_probe.models.edits import is_distribution
from ntm_probe.models.hooks import HookPoint, Values, no_hook
from ntm_probe.models.machine import Machine
from ntm_probe.models.memory import Memory

EPISODES, STEPS = 7, 6  # Seven is unlikely to be the size of another axis.
ROUNDING = 1e-4


def check_model(model: Machine, what: str) -> None:
    """It works on a copy, so the model stays as it was."""
    with checking(what):
        _check_declarations(model)
        model, generator = copy.deepcopy(model).cpu(), torch.Generator().manual_seed(0)
        shape = STEPS, EPISODES, model.controller.inputs
        inputs = torch.randint(2, shape, generator=generator).to(model.initial_memory)
        with torch.no_grad():
            _check_emitted(model)
            logits = _run(model, inputs)
            require(
                _are_close(_run(model, inputs), logits),
                "the same input gave other outputs, so it is random or keeps state on itself; "
                "put all state in `initial_state`, and turn dropout off",
            )
            require(
                _are_close(_run(model, inputs, interrupted=True), logits),
                "its outputs change when another run comes between two steps, so it keeps state on itself; "
                "put all state in `initial_state`",
            )
            require(
                _are_close(_run(model, inputs[:, :2]), logits[:, :2])
                and _are_close(_run(model, inputs[:, 2:3]), logits[:, 2:3]),
                "an episode's outputs depend on the others in its batch; look for a sum or a norm over axis 0",
            )
            _check_results_are_used(model, inputs[0])
        _check_gradients(model, inputs)


def _check_declarations(model: Machine) -> None:
    memory, controller = model.memory, model.controller
    for name in ("inputs", "outputs"):
        require(hasattr(controller, name), f"the controller does not set `{name}`")
    own = controller.initial_state()
    require("controller" in own and own["controller"].ndim == 1, "`initial_state` must have `controller` [unit]")
    points = memory.hooks
    for name in Memory.hooks if model.has_memory else ():
        require(name in points, f"every memory has {name!r}; end its `hooks` with **Memory.hooks")
    for name in points:
        require(name not in ("input", "controller", "logits", "output"), f"a memory cannot take the name {name!r}")
    for mechanism, removal in memory.removals().items():
        for name in removal:
            require(name in points, f"the mechanism {mechanism!r} holds {name!r}, which is not a hook point")
    for kind, name in model.heads.items():
        fits = points[name].is_weighting and points[name].dims == (f"{kind}_head", "location")
        require(fits, f"{name} must be a distribution or a subdistribution [{kind}_head, location]")
    state = model.initial_state(1)
    require(state.keys() == set(model.hooks.state), f"the initial state must hold just {', '.join(model.hooks.state)}")
    for name, value in state.items():
        _check_value(f"the initial {name}", value, model.hooks[name], (1, *model.shapes[name]))


def _check_emitted(model: Machine) -> None:
    if model.has_memory:
        state = model.initial_state(EPISODES)
        emitted = model.controller.emit(*(state[name] for name in model.controller.emits_from))
        for name in model.memory.raw_shapes():
            require(name in emitted, f"`emit` does not give {name}")


def _run(model: Machine, inputs: Tensor, interrupted: bool = False) -> Tensor:
    """The logits [step, episode, output_channel], with each value checked as it passes through the hook."""
    points, state, logits = model.hooks, model.initial_state(inputs.shape[1]), []
    values: Values = {}

    def hook(name: str, value: Tensor) -> Tensor:
        require(name in points, f"it passes {name!r} through the hook, but declares no such hook point or state")
        require(name not in values, f"{name} passes through the hook twice in one step")
        _check_value(name, value, points[name], (inputs.shape[1], *points.shapes[name]))
        values[name] = value
        return value

    for seen in inputs:
        if interrupted:
            model.step(1 - seen, model.initial_state(len(seen)), no_hook)
        values.clear()
        given = {name: value.clone() for name, value in state.items()}
        logits.append(model.step(seen, given, hook))
        for name in state:
            require(torch.equal(given[name], state[name]), f"it changes the last step's {name} in place")
        for name in points.keys() - {"input", "output"}:
            require(name in values, f"{name} never passes through the hook")
        order = [name for name in values if name in Memory.hooks]
        require(order == [name for name in points if name in order], f"list its `hooks` in the step's order: {order}")
        state = {name: values[name] for name in state}
    return torch.stack(logits)


def _check_value(name: str, value: object, point: HookPoint, shape: tuple[int, ...]) -> None:
    require(isinstance(value, Tensor), f"{name} must be a tensor, not a {type(value).__name__}")
    assert isinstance(value, Tensor)
    wanted = ", ".join(f"{dim}={size}" for dim, size in zip(("episode", *point.dims), shape, strict=True))
    require(value.shape == shape, f"{name} has shape {tuple(value.shape)}, but it must be [{wanted}]")
    require(value.isfinite().all(), f"{name} has NaN or infinity")
    if point.is_normalised:
        require(is_distribution(value, point.range == "distribution").all(), f"{name} is not a {point.range}")
    elif point.range == "share":
        require(((value >= 0) & (value <= 1 + ROUNDING)).all(), f"{name} must stay from 0 to 1")


def _check_results_are_used(model: Machine, seen: Tensor) -> None:
    """Hands back a copy of each value and spoils the original, which shows if the step goes on with the original."""
    state = {name: value.clone() for name, value in model.initial_state(len(seen)).items()}
    handed_on = list(state.values())
    spoilt: list[str] = []

    def hook(name: str, value: Tensor) -> Tensor:
        require(
            not value.isnan().any(),
            f"{name} is computed from a value as it was before the hook, so no intervention on that would work; "
            f"go on with what the hook returns, for each of: {', '.join(spoilt)}",
        )
        handed_on.append(value.clone())
        if (
            name in model.memory.hooks.keys() - model.memory.raw_shapes()
            and value._base is None
            and all(value is not other for other in handed_on)
        ):
            value.fill_(torch.nan)
            spoilt.append(name)
        return handed_on[-1]

    model.step(seen, state, hook)


def _check_gradients(model: Machine, inputs: Tensor) -> None:
    parameters = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    with torch.enable_grad():
        total = _run(model, inputs).sum()
    if parameters:
        require(total.requires_grad, "no gradient reaches its weights; look for `detach` or `no_grad`")
        gradients = torch.autograd.grad(total, list(parameters.values()), materialize_grads=True)
        for name, gradient in zip(parameters, gradients, strict=True):
            require(gradient.isfinite().all(), f"the gradient of {name} has NaN or infinity")


def _are_close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=10 * ROUNDING, atol=10 * ROUNDING)
