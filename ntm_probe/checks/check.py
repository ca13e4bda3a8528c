"""`check`: test a task, a controller, a memory, a claim or a whole model before you rely on it."""

from typing import Any

import torch

from ntm_probe import registry
from ntm_probe.checks.faults import checking, require
from ntm_probe.checks.models import check_model
from ntm_probe.checks.tasks import check_task
from ntm_probe.errors import ProbeError
from ntm_probe.models.architecture import Architecture, Channels, Encoding, settings_class
from ntm_probe.models.catalogue import DEFAULT_MODEL, parts_of
from ntm_probe.models.controller import Controller
from ntm_probe.models.machine import Machine
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Task, get_task

CHANNELS = Channels(inputs=5, outputs=3, data_bits=4)


def check(thing: Any) -> None:
    """Raises a `ProbeError` at the first of the usual mistakes in a task, controller, memory, claim or model.

    It looks for wrong shapes and ranges, for state or randomness that a run cannot see, for dependence on the other
    episodes of a batch, and for a target that can be read off the input. It cannot tell whether the thing does what
    you meant. A controller is tried with the NTM's memory, a memory with an LSTM, and a claim on an untrained model.
    """
    kind, name = getattr(thing, "registered_as", None), getattr(thing, "__name__", type(thing).__name__)
    if kind == "task":
        check_task(get_task(thing))
    elif kind == "claim":
        _check_claim(registry.instance(registry.register(thing)))
    elif isinstance(thing, Machine):
        check_model(thing, "the model")
    elif kind in ("controller", "memory"):
        with checking(f"the {kind} {name}"):
            model = _with_controller(thing) if kind == "controller" else _with_memory(thing)
        check_model(model, f"the {kind} {name}")
    else:
        raise ProbeError(f"check takes a Task, a Controller, a Memory, a Claim or a model, not {name}")


def _check_claim(claim: Any) -> None:
    claim.validate()
    with checking(f"the claim {claim.name!r}"):
        task = get_task(claim.task)
        memories = [claim.memory] if claim.memory else registry.registered("memory")
        models = (_with_memory(registry.look_up("memory", name), task) for name in memories)
        model = next(filter(claim.applies_to, models), None)
        require(model, f"no registered memory has all that it `needs`: {', '.join(claim.needs)}")
    first, again = (claim.examine(model, task, episodes=1)[0] for _ in range(2))
    require(first.equals(again), f"the claim {claim.name!r} measures one model differently each time; seed its draws")


def _with_memory(memory: Any, task: Task | Channels = CHANNELS) -> Machine:
    return Architecture(parts_of(DEFAULT_MODEL)[1](), registry.instance(memory), Encoding()).build(task, 0)


def _with_controller(controller: Any) -> Machine:
    memory = parts_of(DEFAULT_MODEL)[0]()
    if isinstance(controller, type):
        model = Architecture(settings_class(controller).of({}), memory, Encoding()).build(CHANNELS, 0)
        controller = model.controller
    return NTM(controller, torch.full((memory.locations, _columns_of(controller, memory)), 1e-6))


def _columns_of(controller: Controller, default: Any) -> int:
    """A controller of fixed sizes shows the width of its memory by what it emits."""
    if controller.memory is not None:
        return controller.memory.columns
    state = controller.initial_state()
    emitted = controller.emit(*(state[name][None] for name in controller.emits_from))
    wide = [value for name, value in emitted.items() if name in default.hooks and "column" in default.hooks[name].dims]
    return wide[0].shape[-1] if wide else default.columns
