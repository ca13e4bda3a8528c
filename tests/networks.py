"""The networks of the tests, and those on which both fused engines are tested."""

import torch
from hypothesis import strategies as st

from ntm_probe.models.memories.ntm import NtmMemory
from ntm_probe.tasks import get_task
from ntm_probe.training.settings import SAVED, Settings

TASKS = {name: get_task(name) for name in ("copy", "repeat-copy", "recall", "ngrams", "sort")}  # The paper's.
MODELS = ("ntm-lstm", "ntm-ff", "lstm", "lstm-matched")
TASK = TASKS["repeat-copy"]
AWKWARD = {"locations": 7, "columns": 3, "units": 5, "initial_memory": "learned"}
ARCHITECTURES = {
    "default": {},
    "feedforward": {"controller": "feedforward", "signed_bits": True, "number_gain": 3},
    "awkward": AWKWARD | {"read_heads": 2, "write_heads": 3},
    "many heads": {"read_heads": 9, "write_heads": 8, "locations": 70, "units": 33, "initial_memory": "random"},
    "deep": AWKWARD | {"layers": 3, "read_heads": 3},
    "deep feedforward": AWKWARD | {"layers": 2, "controller": "feedforward", "units": 70},
    "scalar shift": AWKWARD | {"shift_form": "scalar", "max_shift": 2},
    "wide shift": {"locations": 21, "max_shift": 21, "units": 16, "initial_memory": "random"},
    "no shift": AWKWARD | {"max_shift": 0},
    "no memory": {"read_heads": 0, "write_heads": 0, "layers": 3, "units": 19},
}
ANY_ARCHITECTURE = st.fixed_dictionaries(
    {
        "controller": st.sampled_from(["lstm", "feedforward"]),
        "shift_form": st.sampled_from(["softmax", "scalar"]),
        "initial_memory": st.sampled_from(["random", "learned"]),
        "layers": st.integers(1, 2),
        "units": st.integers(1, 70),
        "read_heads": st.integers(1, 5),
        "write_heads": st.integers(1, 5),
        "locations": st.integers(3, 140),
        "columns": st.integers(3, 35),
        "max_shift": st.integers(0, 3),
    }
)


def build_network(task, changes, seed, without=()):
    """A network with each setting's plain default, and no recipe. With no heads it has no memory."""
    changes = dict(changes)
    controller = {"lstm": "lstm", "feedforward": "ff"}[changes.pop("controller", "lstm")]
    model = f"{changes.pop('memory', 'ntm')}-{controller}"
    if changes.get("read_heads") == 0:
        model = "lstm" if controller == "lstm" else "none-ff"
        changes = {key: value for key, value in changes.items() if key not in NtmMemory.model_fields}
    return Settings.from_flat({"task": task, "model": model, "recipe": SAVED, "without": without, **changes}).build(
        seed
    )


def jittered(changes, without=(), seed=0):
    """Zero biases and initial states would hide mistakes in their gradients."""
    model = build_network(TASK, changes, seed, without)
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return model
