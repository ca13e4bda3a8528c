"""What every memory declares: its settings, hook points and mechanisms, its initial state and its step.

A memory is a set of equations. It has no weights and keeps no state: the machine hands it the state at each step. The
built-in ones use only the methods of tensors, so that their settings can be read without importing PyTorch.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field
lazy from torch import Tensor

from ntm_probe.models.hooks import Axes, Hook, HookPoint, HookPoints, Values
from ntm_probe.models.settings import MAX_LOCATIONS, Group
from ntm_probe.registry import register

type Numbers = float | tuple[float, ...]  # One for a whole hook point, or one for each place along its last axis.

#: The value at which each hook point is held. For a late mechanism, that may also be a function of its own value.
type Removal = Mapping[str, Numbers | Callable[[Tensor], Tensor]]


class Memory(Group):
    """Subclass this to give a controller a memory of your own. Its annotated fields are its settings.

    Every memory has the two hook points of `Memory.hooks`, and adds its own. Those with an `activation` are its
    controls, which the controller emits. If it has heads, their weightings are `read_weights` and `write_weights`.
    """

    registered_as: ClassVar[str] = "memory"

    name: ClassVar[str]
    hooks: ClassVar[Mapping[str, HookPoint]] = {  # In the order of a step.
        "read_vector": HookPoint(("read_head", "column"), "what was read", carries=True),
        "memory": HookPoint(("location", "column"), "the memory after the step's write", carries=True, on_request=True),
    }
    mechanisms: ClassVar[Mapping[str, Removal]] = {}  # What `ablate` can remove, and how.
    mechanism_words: ClassVar[Mapping[str, str]] = {}  # What a sentence calls one, if not by its name.
    late_mechanisms: ClassVar[Collection[str]] = ()  # These are removed only after an episode's first output.
    general_recipe: ClassVar[Mapping[str, Any]] = {}  # Its settings under `--recipe general`.

    locations: int = Field(default=128, ge=1, le=MAX_LOCATIONS)
    """Rows of memory."""
    columns: int = Field(default=20, ge=1, le=1024)
    """Numbers in each row of memory."""
    initial_memory: Literal["constant", "random", "learned"] = "constant"
    """All rows alike; distinct rows, fixed for each seed; or distinct rows that are trained."""
    memory_deviation: float = Field(default=0.3, gt=0)
    """The standard deviation of a random or learned initial memory, before training."""
    head_gain: float = Field(default=1.0, ge=0)
    """A factor on the initial weights from the controller to the heads."""

    @abstractmethod
    def step(self, controls: Values, state: Values, hook: Hook) -> Tensor:
        """One step for a batch, from the controls and the last state. It returns `read_vector`.

        Each hook point but the controls must pass through `hook(name, value)`, and the step goes on with what that
        returns. This is also how the new state is handed on.
        """

    def initial_state(self, rows: Tensor) -> Values:
        """The state before step 0, with no episode axis. By default it is 0, but for the initial `rows` of memory."""
        points = self.hook_points()
        return {name: rows.new_zeros(points.shapes[name]) for name in points.state} | {"memory": rows}

    def axes(self) -> Axes:
        """The labels along each dimension that the hook points name."""
        return {"location": range(self.locations), "column": range(self.columns), "read_head": range(1)}

    def hook_points(self) -> HookPoints:
        """`hooks`, where the settings have a say in them."""
        return HookPoints(self.hooks, self.axes())

    def removals(self) -> Mapping[str, Removal]:
        """`mechanisms`, where the settings have a say in them."""
        return self.mechanisms

    def raw_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each control before its activation."""
        points = self.hook_points()
        return {name: points.shapes[name] for name, point in points.items() if point.activation}

    def biases(self) -> Mapping[str, Numbers]:
        """The initial bias of each control that does not start at 0."""
        return {}


@register
class NoMemory(Memory):
    """The memory of a plain network, such as the LSTM baseline. None of its settings apply."""

    name = "none"
    hooks = {}

    def step(self, controls: Values, state: Values, hook: Hook) -> Tensor:
        raise NotImplementedError("a machine with no memory never calls this")

    def initial_state(self, rows: Tensor) -> Values:
        return {}

    def axes(self) -> Axes:
        return {"location": (), "column": range(self.columns), "read_head": ()}
