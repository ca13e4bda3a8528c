"""The part of a machine that decides: from input and reads to the memory's controls, and from new reads to output."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from ntm_probe.models.hooks import Hook, HookPoint, Values
from ntm_probe.models.memory import Memory


class Controller(nn.Module, ABC):
    """Subclass this to run your own network, or a program, over a memory's real equations.

    Every tensor has a leading `episode` axis, except those of `initial_state`. A controller keeps nothing on itself
    between steps: all that it remembers is in its state. To train a new one, start from `Network`, which has all but
    `think`.

    Once registered, it is built as `cls(wiring=..., **settings)`. Its settings are its constructor's other arguments
    that are numbers, text or booleans, and a controller of fixed sizes can leave `wiring` out.
    """

    registered_as: ClassVar[str] = "controller"

    name: ClassVar[str]
    inputs: int
    outputs: int
    recurrent: bool = True  # Whether `think` looks at its last state.
    emits_from: tuple[str, ...] = ("controller",)  # The parts of its new state that `emit` is given, in order.
    hooks: Mapping[str, HookPoint] = {}  # Declarations of its own hook points. Its state needs none.
    axes: Mapping[str, int] = {}  # The sizes of any dimensions that they add.
    memory: Memory | None = None  # The memory that it was built for. Without one, these three describe an NTM's:
    read_heads: int = 1
    write_heads: int = 1
    max_shift: int = 1
    arguments: tuple[tuple[Any, ...], dict[str, Any]]  # Of its constructor, so that `save` can build it again.

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        controller = super().__new__(cls)
        controller.arguments = arguments, keywords
        return controller

    @abstractmethod
    def initial_state(self) -> Values:
        """`controller` [unit], and any other state of its own, under names of its choice.

        It may also give a part of the memory's state, such as the first `read_vector`, in place of the default.
        """

    @abstractmethod
    def think(self, seen: Tensor, reads: Tensor, state: Values) -> Values:
        """Its new state, from the input, the last reads [episode, read_head, column] and its own last state."""

    @abstractmethod
    def emit(self, controller: Tensor, /) -> Values:
        """Each of the memory's controls, after its activation."""

    @abstractmethod
    def answer(self, controller: Tensor, reads: Tensor) -> Tensor:
        """The output logits, given this step's reads."""

    def step(self, seen: Tensor, reads: Tensor, state: Values, hook: Hook) -> Values:
        """`think`, with the new state passed through `hook`. Override it to have hook points inside `think`."""
        return {name: hook(name, value) for name, value in self.think(seen, reads, state).items()}
