"""A user's `think`, written down as instructions that the kernel can follow. So it is fast with no kernel of its own.

`think` is run once on tensors that hold places in place of numbers: where each number will lie in a frame, or among the
parameters. Whatever only rearranges a tensor, such as `cat` or `chunk`, then rearranges the places by itself.
Arithmetic is caught, and becomes an instruction. If there is anything else, the model runs in PyTorch.
"""

import copy
import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ntm_probe.engines.learner import named_views
from ntm_probe.models.machine import Machine
from ntm_probe.models.network import Network


class Kind(IntEnum):
    """What an instruction puts at `out`."""

    AFFINE = 0  # first * scale + offset
    ADD = 1  # first + second * scale
    MULTIPLY = 2  # first * second
    SIGMOID = 3
    TANH = 4
    RELU = 5
    LINEAR = 6  # first @ the matrix whose number is `second`


INSTRUCTION = np.dtype(
    [(name, np.int64) for name in ("kind", "out", "first", "second", "length")]
    + [(name, np.float32) for name in ("scale", "offset")],
    align=True,
)
ZERO = -1  # In place of a parameter's index, for a bias that is not there.

EPISODES = 3  # Several, so that an operation which mixes episodes shows.
EPISODE_STRIDE = 2.0**32  # A value's code is its place plus this for each episode. A parameter's is −1 − its index.
ACTIVATIONS = {"sigmoid": Kind.SIGMOID, "tanh": Kind.TANH, "relu": Kind.RELU}
aten = torch.ops.aten
COPIES = {aten.cat, aten.stack, aten.clone, aten.unsafe_split, aten.unsafe_split_with_sizes, aten._unsafe_view}
NOT_VIEWS = {aten.detach, aten.lift_fresh}  # Views to PyTorch, but one stops gradients and one brings in numbers.


class Transcript(NamedTuple):
    """The values start with the reads, the state and the input, in that order, and end with the new state."""

    instructions: np.ndarray
    values: int
    matrices: list[np.ndarray]  # [input + 1, output]: indices among the model's parameters, with the bias last.


class NotTranscribable(Exception):
    """It names what the kernel cannot follow."""


def transcript_of(model: Machine) -> Transcript:
    """Of its controller, which is a `Network`."""
    network, indices = model.controller, parameter_indices(model)
    assert isinstance(network, Network)
    codes = {id(value): torch.from_numpy(-1.0 - indices[name]) for name, value in model.named_parameters()}
    twin, scribe = copy.deepcopy(network, codes), _Scribe()
    reads = scribe.fresh(*network.initial["read_vector"].shape)
    state = {name: scribe.fresh(network.units) for name in network.state_names}
    seen = scribe.fresh(network.inputs)
    try:
        with torch.inference_mode(False), torch.enable_grad(), _NoPeeking(), scribe:
            new = twin.think(seen, reads, state)
            joined = torch.cat([new[name].view(EPISODES, network.units) for name in network.state_names], 1)
    except NotTranscribable:
        raise
    except Exception as error:  # A user's code may fail in any way. If it is at fault, PyTorch will fail too.
        raise NotTranscribable(type(error).__name__) from None
    scribe.gathered(joined, always=True)
    return Transcript(np.array(scribe.instructions, INSTRUCTION), scribe.used, scribe.matrices)


def parameter_indices(model: Machine) -> dict[str, np.ndarray]:
    """Each parameter's numbers, as their indices among all the model's."""
    return named_views(model, np.arange(sum(parameter.numel() for parameter in model.parameters())))


class _NoPeeking(TorchFunctionMode):
    """Code that looks at a tensor's numbers, or at its gradient, may do otherwise on real ones."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(getattr(function, "__self__", None), "__name__", None) or function.__name__
        if name in ("requires_grad", "grad_fn", "data", "numpy", "tolist", "__array__"):
            raise NotTranscribable(name)
        return function(*args, **(kwargs or {}))


class _Scribe(TorchDispatchMode):
    """PyTorch hands it each elementary operation, after it has taken apart layers such as `GRUCell`."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.used = 0
        self.instructions: list[tuple[float, ...]] = []
        self.matrices: list[np.ndarray] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing here is compiled, and to guard against the compiler PyTorch would spend seconds importing it."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operation.overloadpacket.__name__, kwargs or {}
        if not torch.is_grad_enabled():
            raise NotTranscribable("a backward pass of its own")
        if operation.overloadpacket in COPIES or (operation.is_view and operation.overloadpacket not in NOT_VIEWS):
            return operation(*args, **kwargs)
        result = self._arithmetic(name.removesuffix("_"), *args, **kwargs)
        return args[0].copy_(result) if name.endswith("_") else result

    def _arithmetic(self, name: str, *operands: Any, **options: Any) -> Tensor:
        alpha = options.pop("alpha", 1)
        match name, operands:
            case _ if options:
                pass
            case "addmm", (bias, value, weight) if alpha == 1:
                return self._linear(value, weight, bias)
            case "mm", (value, weight):
                return self._linear(value, weight, None)
            case "sigmoid" | "tanh" | "relu", (value,):
                return self._emit(ACTIVATIONS[name], value)
            case "silu", (value,):
                return self._emit(Kind.MULTIPLY, value, self._emit(Kind.SIGMOID, value))
            case "neg", (value,):
                return self._emit(Kind.AFFINE, value, scale=-1)
            case "add" | "sub", (value, other):
                return self._sum(value, other, alpha if name == "add" else -alpha)
            case "rsub", (value, other):
                return self._sum(self._emit(Kind.AFFINE, value, scale=-alpha), other, 1)
            case "mul", (value, Tensor() as other):
                return self._emit(Kind.MULTIPLY, value, other)
            case "mul" | "div", (value, int() | float() as number):
                return self._emit(Kind.AFFINE, value, scale=number if name == "mul" else 1 / number)
            case "lerp", (start, end, share):
                return self._sum(start, self._arithmetic("mul", self._sum(end, start, -1), share), 1)
        raise NotTranscribable(name)

    def _sum(self, value: Tensor, other: Tensor | float, scale: float) -> Tensor:
        if isinstance(other, Tensor):
            return self._emit(Kind.ADD, value, other, scale=scale)
        return self._emit(Kind.AFFINE, value, offset=scale * other)

    def _emit(self, kind: Kind, *operands: Tensor, scale: float = 1, offset: float = 0) -> Tensor:
        operands = torch.broadcast_tensors(*operands)  # type: ignore[no-untyped-call]
        starts = [self.gathered(operand) for operand in operands]
        self.instructions.append((kind, self.used, starts[0], starts[-1], operands[0][0].numel(), scale, offset))
        return self.fresh(*operands[0].shape[1:])

    def _linear(self, value: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        bias_row = np.full(weight.shape[1], ZERO) if bias is None else _indices(bias.view(weight.shape[1]))
        start = self.gathered(value)
        self.instructions.append((Kind.LINEAR, self.used, start, len(self.matrices), len(weight), 1, 0))
        self.matrices.append(np.vstack([_indices(weight), bias_row]))
        return self.fresh(weight.shape[1])

    def fresh(self, *shape: int) -> Tensor:
        """Takes the next places, for a value of this shape in each episode."""
        places = self.used + torch.arange(math.prod(shape), dtype=torch.float64).view(shape)
        self.used += places.numel()
        return torch.stack([places + episode * EPISODE_STRIDE for episode in range(EPISODES)])

    def gathered(self, value: Tensor, always: bool = False) -> int:
        """Where the value starts. If its numbers do not lie end to end, they are first copied to where they do."""
        places = _places(value)
        runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
        if len(runs) == 1 and not always:
            return int(places[0])
        start = self.used
        for run in runs:
            self.instructions.append((Kind.AFFINE, self.used, run[0], 0, len(run), 1, 0))
            self.used += len(run)
        return start


def _places(value: Tensor) -> np.ndarray:
    if value.dtype == torch.float64 and value.shape[:1] == (EPISODES,) and value.numel():
        places = value.reshape(EPISODES, -1).numpy() - EPISODE_STRIDE * np.arange(EPISODES)[:, None]
        if (places == places[0]).all():
            return places[0].astype(np.int64)
    raise NotTranscribable("a constant, a parameter outside a linear map, or a mixture of episodes")


def _indices(parameter: Tensor) -> np.ndarray:
    if parameter.dtype != torch.float64 or parameter.max() >= 0:
        raise NotTranscribable("a linear map that is not made of parameters")
    return (-1 - parameter.numpy()).astype(np.int64)
