"""A model's parameters as the kernel takes them: matrices in a flat buffer, each with its bias as a last row."""

import numpy as np

from ntm_probe.engines.fused.layout import LAYERS, OUTPUT, Layout, Place, aligned_zeros, odd_lines
from ntm_probe.engines.fused.steps import Matrices
from ntm_probe.engines.fused.transcript import ZERO, Transcript, parameter_indices
from ntm_probe.models.machine import Machine
from ntm_probe.models.network import Network


class Weights:
    """A built-in controller's parameters already lie so. A user's are copied into that order, by `sources`."""

    def __init__(self, model: Machine, layout: Layout) -> None:
        network = model.controller
        assert isinstance(network, Network)
        self.sources: np.ndarray | None = None
        if layout.transcript:
            matrices = _transcribed(model, network, layout.transcript)
            self.sources = np.concatenate([matrix.ravel() for matrix in matrices])
            places, end = [], 0
            for rows, columns in (matrix.shape for matrix in matrices):
                places.append(Place(end, rows, columns, columns))
                end += rows * columns
        else:
            places = _built_in(model, network)
        self.table = np.array(places, np.int64)
        self._unneeded_rows = 0 if layout.transcript else network.inputs
        self._parameters = [parameter.detach().numpy().ravel() for parameter in model.parameters()]

    def now(self) -> Matrices:
        """A copy of the model's parameters as they are."""
        flat = np.concatenate(self._parameters, out=aligned_zeros(sum(map(len, self._parameters))))
        matrices = self.over(flat)
        self.pack(flat, matrices)
        return matrices

    def over(self, flat: np.ndarray) -> Matrices:
        """For a buffer in the order of the model's parameters. They are a view of it, unless they have to be copied."""
        return Matrices(flat if self.sources is None else aligned_zeros(len(self.sources)), self.table)

    def pack(self, parameters: np.ndarray, matrices: Matrices) -> None:
        if self.sources is not None:
            np.append(parameters, np.float32(0)).take(self.sources, out=matrices.buffer, mode="wrap")

    def unpack_gradient(self, matrices: Matrices, gradient: np.ndarray) -> None:
        """Moves it into `gradient`. A parameter that is used twice gets the sum."""
        if self.sources is not None:
            gradient += np.bincount(self.sources - ZERO, matrices.buffer, len(gradient) + 1)[1:]
            matrices.buffer[:] = 0

    def room_for_transposes(self) -> Matrices:
        """They leave out the rows that need no gradient: the bias, and a built-in layer's for the task's input."""
        places, end = [Place(0, 0, 0, 0)], 0
        for index, (_, rows, columns, _) in list(enumerate(self.table))[OUTPUT:]:
            needed = rows - 1 - (self._unneeded_rows if index >= LAYERS else 0)
            places.append(Place(end, columns, needed, odd_lines(needed)))
            end += columns * places[-1].stride
        return Matrices(aligned_zeros(end), np.array(places, np.int64))


def _built_in(model: Machine, network: Network) -> list[Place]:
    offsets, end = {}, 0
    for name, parameter in model.named_parameters():
        offsets[name.removeprefix("controller.")], end = end, end + parameter.numel()
    own_state = 2 * network.units if network.recurrent else 0
    places = [Place(offsets.get("initial.controller", 0), 1, own_state, own_state)]
    for name in "output", "heads", *(f"layers.{name}" for name, _ in network.layers.named_children()):
        inputs, outputs = network.get_parameter(f"{name}.weight").shape
        places.append(Place(offsets[f"{name}.weight"], inputs + 1, outputs, outputs))
    return places


def _transcribed(model: Machine, network: Network, transcript: Transcript) -> list[np.ndarray]:
    """Each matrix, as indices among the parameters."""
    indices = {name.removeprefix("controller."): value for name, value in parameter_indices(model).items()}
    initial = [indices.get(f"initial.{name}", np.full(network.units, ZERO)) for name in network.state_names]
    maps = [np.vstack([indices[f"{name}.weight"], indices[f"{name}.bias"]]) for name in ("output", "heads")]
    return [np.concatenate(initial)[None], *maps, *transcript.matrices]
