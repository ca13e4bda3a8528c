"""The replaceable part of an NTM: from input and reads to head parameters, and from new reads to output."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

Values = dict[str, Tensor]  # By hook point.


class Controller(nn.Module, ABC):
    """Subclass this to run your own network, or a program, over the real memory equations.

    Every tensor has a leading `episode` axis, except those of `initial_state`. A controller keeps no state of its own:
    all that it remembers is in `controller` and, if it has one, `controller_cell`.
    """

    inputs: int
    outputs: int
    read_heads: int = 1
    write_heads: int = 1
    max_shift: int = 1
    recurrent: bool = True  # Whether `think` looks at its last state.

    @abstractmethod
    def initial_state(self) -> Values:
        """`controller` [unit], and any of `controller_cell` [unit], `read_vector` [read_head, column],
        `read_weights` and `write_weights` [head, location]. By default reads are 0, and heads are on location 0.
        """

    @abstractmethod
    def think(self, seen: Tensor, reads: Tensor, state: Values) -> Values:
        """The new `controller` and `controller_cell`, from the input, the last reads and their own last values."""

    @abstractmethod
    def emit(self, controller: Tensor) -> Values:
        """After activation: each kind of head's key, strength, gate, shift and sharpness; the erase and the add."""

    @abstractmethod
    def answer(self, controller: Tensor, reads: Tensor) -> Tensor:
        """The output logits, given this step's reads [episode, read_head, column]."""
