"""A machine: any controller wired to any memory, with a hook point at every variable."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ntm_probe.errors import ProbeError
from ntm_probe.models.architecture import hook_points_of
from ntm_probe.models.controller import Controller
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.footprint import Footprint
from ntm_probe.models.hooks import Hook, HookPoints, Values, heads_among
from ntm_probe.models.mechanisms import check_built_without, mechanisms_of, removal_of
from ntm_probe.models.memory import Memory, Removal
from ntm_probe.models.rollout import roll_out
from ntm_probe.tasks import Episodes


class Machine(nn.Module):
    """A controller, a memory, and its initial rows [location, column], which are trained if they are a `Parameter`.

    The controller is shown `input * input_gain`, less `input_centre` on the steps that carry data bits. `without` names
    mechanisms that this model never has.
    """

    initial_memory: Tensor
    input_gain: Tensor
    input_centre: Tensor

    def __init__(
        self,
        controller: Controller,
        memory: Memory,
        initial_memory: Tensor,
        without: Collection[str] = (),
        input_gain: Tensor | None = None,
        input_centre: Tensor | None = None,
    ) -> None:
        super().__init__()
        if not (isinstance(controller, Controller) and isinstance(memory, Memory)):
            given = f"{type(controller).__name__} and {type(memory).__name__}"
            raise ProbeError(f"a machine is made of a Controller object and a Memory object, not of {given}")
        self.controller, self._memory, self.has_memory = controller, memory, bool(memory.hooks)
        self.initial_memory = initial_memory if isinstance(initial_memory, nn.Parameter) else nn.Buffer(initial_memory)
        self.input_gain = nn.Buffer(torch.ones(1) if input_gain is None else input_gain, persistent=False)
        self.input_centre = nn.Buffer(torch.zeros(1) if input_centre is None else input_centre, persistent=False)
        self.without = tuple(check_built_without(name, memory, controller.recurrent) for name in without)
        self._controls, self._memory_state = list(memory.raw_shapes()), memory.hook_points().state

    def step(self, seen: Tensor, state: Values, hook: Hook) -> Tensor:
        """One step for a batch. It returns the logits, and every other value passes through `hook`."""
        controller, reads = self.controller, state.get("read_vector", seen[:, :0, None])
        own = {name: value for name, value in state.items() if name not in self._memory_state}
        if controller.recurrent:
            kept, initial = hook("recurrence", seen.new_ones(len(seen))), controller.initial_state()
            own = {
                name: torch.lerp(initial[name], value, kept.view(-1, *[1] * initial[name].ndim))
                for name, value in own.items()
            }
        own = controller.step(seen, reads, own, hook)
        if self.has_memory:
            emitted = controller.emit(*(own[name] for name in controller.emits_from))
            reads = self.memory.step({name: hook(name, emitted[name]) for name in self._controls}, state, hook)
        return hook("logits", controller.answer(own["controller"], reads))

    def initial_state(self, episodes: int) -> Values:
        """The state before step 0, for that many episodes."""
        state, given = self.memory.initial_state(self.initial_memory), self.controller.initial_state()
        for name in given.keys() & self.heads.values():
            given = given | {name: _wrap(given[name], len(self.initial_memory))}
        return {name: value.expand(episodes, *value.shape) for name, value in (state | given).items() if value.numel()}

    def encode(self, inputs: Tensor, shown: Tensor) -> Tensor:
        """The input as the controller sees it."""
        return inputs * self.input_gain - shown[..., None] * self.input_centre

    def forward(
        self, episodes: Episodes, interventions: Iterable[Intervenes] = (), keep: Collection[str] | None = None
    ) -> Values:
        """The trace of each hook point in `keep`, as a tensor [episode, step, ...] with its gradient intact.

        By default that is all but `memory` and the others that are kept on request. `ntm_probe.run` is the fast,
        labelled form.
        """
        return roll_out(self, episodes, interventions, keep).traces

    @property
    def memory(self) -> Memory:
        """The memory's equations and settings. Its size is always that of `initial_memory`."""
        locations, columns = self.initial_memory.shape
        if not self.has_memory or (locations, columns) == (self._memory.locations, self._memory.columns):
            return self._memory
        return self._memory.model_copy(update={"locations": locations, "columns": columns})

    @property
    def hooks(self) -> HookPoints:
        """The declarations of this model's hook points, in the order of a step."""
        controller = self.controller
        state = tuple((name, tuple(value.shape)) for name, value in controller.initial_state().items())
        channels, declared = (controller.inputs, controller.outputs), tuple(controller.hooks.items())
        return hook_points_of(
            self.memory, channels, controller.recurrent, state, declared, tuple(controller.axes.items())
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each hook point's shape after `episode` and `step`."""
        return dict(self.hooks.shapes)

    @property
    def heads(self) -> Mapping[str, str]:
        """For "read" and "write", the hook point of those heads' weightings. Some memories have no heads."""
        return heads_among(self._memory.hooks)

    @property
    def footprint(self) -> Footprint:
        return Footprint(sum(parameter.numel() for parameter in self.parameters()), self.hooks)

    @property
    def removals(self) -> dict[str, Removal]:
        """How each mechanism of this kind of model is removed."""
        return mechanisms_of(self.memory, self.controller.recurrent)

    @property
    def mechanisms(self) -> list[str]:
        """The mechanisms that can still be removed from this model."""
        gone = removal_of(self.without, self.removals).items()
        return [name for name, removal in self.removals.items() if not removal.items() <= gone]

    def held(self, mechanisms: Collection[str]) -> Values:
        """The value at which each hook point is held to remove these mechanisms."""
        if not mechanisms:
            return {}
        removal, shapes = removal_of(mechanisms, self.removals), self.hooks.shapes
        return {hook: torch.zeros(shapes[hook]) + torch.tensor(value) for hook, value in removal.items()}

    def resized(self, locations: int) -> Machine:
        """This controller with a memory of another size.

        New rows are blank: they hold what all the old rows have in common, and 0 in the columns where those differ.
        Rows drawn at random would match keys that were trained to tell the old rows apart. Heads start on location 0,
        and may go either way round the circle, so rows are added or taken away on its far side.
        """
        rows = self.initial_memory
        if locations == len(rows):
            return self
        if not self.has_memory:
            raise ProbeError("this model has no memory, so its locations cannot change")
        if isinstance(rows, nn.Parameter):
            raise ProbeError(f"a learned initial memory has {len(rows)} trained rows, so locations cannot change")
        memory = self.memory.updated({"locations": locations})
        blank = torch.where((rows == rows[0]).all(0), rows[0], 0)
        kept = min(locations, len(rows))
        places_heads = self.controller.initial_state().keys() & self.heads.values()  # Then rows keep their numbers.
        behind = 0 if places_heads else kept // 2
        rows = torch.cat([rows[: kept - behind], blank.expand(locations - kept, -1), rows[len(rows) - behind :]])
        return Machine(self.controller, memory, rows, self.without, self.input_gain, self.input_centre)


type Models = Machine | Iterable[Machine] | Mapping[int, Machine]


def by_seed(models: Models) -> dict[int, Machine]:
    """One model is seed 0, and a list counts from 0."""
    listed = models if isinstance(models, Iterable) else [models]
    found = dict(listed if isinstance(listed, Mapping) else enumerate(listed))
    for seed, model in found.items():
        check_is_model(model)
        if not isinstance(seed, Integral) or seed < 0:
            raise ProbeError(f"a seed is a whole number from 0 up, not {seed!r}")
    if not found:
        raise ProbeError("expected one or more models, but none was given")
    return {int(seed): model for seed, model in found.items()}


def check_is_model(model: object) -> None:
    """Says what to pass, in place of the things that are easily taken for a model."""
    if isinstance(model, Controller):
        raise ProbeError("a controller runs as a part of a model; pass ntm_probe.NTM(controller, initial_memory)")
    if not isinstance(model, Machine):
        raise ProbeError(f"expected a model, such as recording.model(seed=0), not a {type(model).__name__}")


def _wrap(weights: Tensor, locations: int) -> Tensor:
    """Weightings laid around a circle of another size."""
    return pad(weights, (0, -weights.shape[-1] % locations)).unflatten(-1, (-1, locations)).sum(-2)
