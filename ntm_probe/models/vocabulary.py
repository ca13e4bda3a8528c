"""The names that hook points, trace variables and command-line arguments share, in the order of a step."""

import numpy as np

HEADS = ("read", "write")
STAGES = ("content", "gated", "shifted", "weights")  # Eq. 5, 7, 8 and 9.


def _for_each_head(**dims: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    return {f"{head}_{name}": (f"{head}_head", *rest) for name, rest in dims.items() for head in HEADS}


#: What a controller emits for its heads.
HEAD_PARAMETERS = {
    **_for_each_head(key=("column",), strength=(), gate=(), shift=("offset",), sharpness=()),
    "write_erase": ("write_head", "column"),
    "write_add": ("write_head", "column"),
}

#: Each hook point's dimensions, after `episode` and `step`.
DIMS: dict[str, tuple[str, ...]] = {
    "input": ("input_channel",),
    "recurrence": (),  # The share of its own state that the controller carries into this step; normally 1.
    "controller": ("unit",),
    "controller_cell": ("unit",),
    **HEAD_PARAMETERS,
    **_for_each_head(**dict.fromkeys(STAGES, ("location",))),
    "read_vector": ("read_head", "column"),
    "memory": ("location", "column"),
    "logits": ("output_channel",),
    "output": ("output_channel",),
}

#: What one step hands to the next.
STATE = ("controller", "controller_cell", "read_weights", "write_weights", "read_vector", "memory")

#: Hook points whose last axis holds a probability distribution (Eq. 1).
DISTRIBUTIONS = tuple(f"{head}_{name}" for name in ("shift", *STAGES) for head in HEADS)

#: Trace variables that are left out unless they are asked for.
ON_REQUEST = ("memory", "recurrence")


def axis_labels(dim: str, size: int) -> np.ndarray:
    """A trace's labels along a whole dimension. Offsets lie around 0, and all else counts from 0."""
    return np.arange(size) - size // 2 if dim == "offset" else np.arange(size)
