"""The Neural Turing Machine: a controller wired to a memory, with a hook point at every variable."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ntm_probe.errors import ProbeError
from ntm_probe.models import memory as equations
from ntm_probe.models.controller import Controller, Values
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.mechanisms import MECHANISMS, check_mechanism, mechanisms_of, removal_of
from ntm_probe.models.memory import Hook
from ntm_probe.models.rollout import roll_out
from ntm_probe.models.settings import MAX_LOCATIONS
from ntm_probe.models.vocabulary import DIMS, HEAD_PARAMETERS, HEADS
from ntm_probe.tasks import Episodes


class NTM(nn.Module):
    """A controller and a memory [location, column], which is trained if it is an `nn.Parameter`.

    The controller is shown `input * input_gain`, less `input_centre` on the steps that carry data bits. `without` names
    mechanisms that this model never has. A controller with no heads makes a plain network, such as the LSTM baseline.
    """

    initial_memory: Tensor
    input_gain: Tensor
    input_centre: Tensor

    def __init__(
        self,
        controller: Controller,
        initial_memory: Tensor,
        without: Collection[str] = (),
        input_gain: Tensor | None = None,
        input_centre: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.controller = controller
        self.has_memory = controller.read_heads > 0
        self.initial_memory = initial_memory if isinstance(initial_memory, nn.Parameter) else nn.Buffer(initial_memory)
        self.input_gain = nn.Buffer(torch.ones(1) if input_gain is None else input_gain, persistent=False)
        self.input_centre = nn.Buffer(torch.zeros(1) if input_centre is None else input_centre, persistent=False)
        present = mechanisms_of(self.has_memory, controller.recurrent)
        self.without = tuple(check_mechanism(name, present) for name in without)

    def step(self, seen: Tensor, state: Values, hook: Hook) -> Tensor:
        """One step for a batch. It returns the logits, and every other value passes through `hook`."""
        own: Values = {name: state[name] for name in ("controller", "controller_cell") if name in state}
        if self.controller.recurrent:
            carried, initial = hook("recurrence", seen.new_ones(len(seen)))[:, None], self.controller.initial_state()
            own = {name: torch.lerp(initial[name], value, carried) for name, value in own.items()}
        reads = state.get("read_vector", seen[:, :0, None])
        own = {name: hook(name, value) for name, value in self.controller.think(seen, reads, own).items()}

        if self.has_memory:
            memory, emitted = state["memory"], self.controller.emit(own["controller"])
            emitted = {name: hook(name, emitted[name]) for name in HEAD_PARAMETERS}
            reader, writer = (self._address(head, state, emitted, hook) for head in HEADS)
            reads = hook("read_vector", equations.read(memory, reader))
            hook("memory", equations.write(memory, writer, emitted["write_erase"], emitted["write_add"]))
        return hook("logits", self.controller.answer(own["controller"], reads))

    @staticmethod
    def _address(head: str, state: Values, emitted: Values, hook: Hook) -> Tensor:
        own = {name: emitted[f"{head}_{name}"] for name in ("key", "strength", "gate", "shift", "sharpness")}
        return equations.address(
            state["memory"], state[f"{head}_weights"], **own, hook=lambda stage, value: hook(f"{head}_{stage}", value)
        )

    def initial_state(self, episodes: int) -> Values:
        """The state before step 0, for that many episodes."""
        state = self.controller.initial_state()
        if self.has_memory:
            memory, controller = self.initial_memory, self.controller
            state = {"read_vector": memory.new_zeros(controller.read_heads, memory.shape[1]), **state, "memory": memory}
            for head, count in zip(HEADS, (controller.read_heads, controller.write_heads), strict=True):
                state[f"{head}_weights"] = _wrap(state.get(f"{head}_weights", memory.new_ones(count, 1)), len(memory))
        return {name: value.expand(episodes, *value.shape) for name, value in state.items() if value.numel()}

    def encode(self, inputs: Tensor, shown: Tensor) -> Tensor:
        """The input as the controller sees it."""
        return inputs * self.input_gain - shown[..., None] * self.input_centre

    def forward(
        self, episodes: Episodes, interventions: Iterable[Intervenes] = (), keep: Collection[str] | None = None
    ) -> Values:
        """The trace of each hook point in `keep`, as a tensor [episode, step, ...] with its gradient intact.

        By default that is all but `memory` and `recurrence`. `ntm_probe.run` is the fast, labelled form.
        """
        return roll_out(self, episodes, interventions, keep).traces

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """This model's hook points in the order of a step, each with its shape after `episode` and `step`."""
        controller, own = self.controller, self.controller.initial_state()
        sizes = {
            "input_channel": controller.inputs,
            "output_channel": controller.outputs,
            "unit": len(own["controller"]),
            "read_head": controller.read_heads,
            "write_head": controller.write_heads,
            "offset": 2 * controller.max_shift + 1,
            **dict(zip(("location", "column"), self.initial_memory.shape, strict=True)),
        }
        has = {
            "recurrence": controller.recurrent,
            "controller_cell": "controller_cell" in own,
            "memory": self.has_memory,
        }
        return dict(_shapes(tuple(name for name in has if not has[name]), **sizes))

    @property
    def mechanisms(self) -> list[str]:
        """The mechanisms that can still be removed from this model."""
        present = mechanisms_of(self.has_memory, self.controller.recurrent)
        return [name for name in present if not MECHANISMS[name].items() <= removal_of(self.without).items()]

    def resized(self, locations: int) -> NTM:
        """This controller with a memory of another size.

        New rows are blank: they hold what all the old rows have in common, and 0 in the columns where those differ.
        Rows drawn at random would match keys that were trained to tell the old rows apart.
        """
        memory = self.initial_memory
        if locations == len(memory):
            return self
        if not self.has_memory:
            raise ProbeError("this model has no memory, so its locations cannot change")
        if isinstance(memory, nn.Parameter):
            raise ProbeError(f"a learned initial memory has {len(memory)} trained rows, so locations cannot change")
        least = max(self.controller.max_shift, 1)
        if not least <= locations <= MAX_LOCATIONS:
            raise ProbeError(f"locations must be from {least} to {MAX_LOCATIONS:,}, not {locations}")
        blank = torch.where((memory == memory[0]).all(0), memory[0], 0)
        rows = blank.expand(max(locations - len(memory), 0), -1)
        return NTM(
            self.controller, torch.cat([memory, rows])[:locations], self.without, self.input_gain, self.input_centre
        )


@lru_cache  # Every run asks several times.
def _shapes(absent: tuple[str, ...], **sizes: int) -> dict[str, tuple[int, ...]]:
    shapes = {name: tuple(sizes[dim] for dim in dims) for name, dims in DIMS.items() if name not in absent}
    return {name: shape for name, shape in shapes.items() if 0 not in shape}


def _wrap(weights: Tensor, locations: int) -> Tensor:
    """Weightings laid around a circle of another size."""
    return pad(weights, (0, -weights.shape[-1] % locations)).unflatten(-1, (-1, locations)).sum(-2)
