"""The mechanisms that `ablate` removes from a trained model, and that `record --without` trains without."""

from collections.abc import Collection

from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.vocabulary import HEADS

STAY = "stay"  # Stands for the shift that has all its weight on offset 0.
Removal = dict[str, float | str]  # The value at which each hook point is held.

_ADDRESSING: dict[str, Removal] = {
    "shift": {"shift": STAY},
    "sharpen": {"sharpness": 1.0},
    "content": {"gate": 0.0},
    "previous": {"gate": 1.0},
    "location": {"shift": STAY, "gate": 1.0},
}


def _on_heads(removal: Removal, *heads: str) -> Removal:
    return {f"{head}_{name}": value for name, value in removal.items() for head in heads}


#: The mechanisms that are not limited to one kind of head.
WHOLE: dict[str, Removal] = {
    **{name: _on_heads(removal, *HEADS) for name, removal in _ADDRESSING.items()},
    "erase": {"write_erase": 0.0},
    "memory": {"read_vector": 0.0},
    "recurrence": {"recurrence": 0.0},
}
MECHANISMS = WHOLE | {f"{head}-{name}": _on_heads(_ADDRESSING[name], head) for name in _ADDRESSING for head in HEADS}


def mechanisms_of(has_memory: bool, recurrent: bool) -> list[str]:
    """The mechanisms that such a model has."""
    return [name for name in MECHANISMS if (recurrent if name == "recurrence" else has_memory)]


def check_mechanism(name: str, present: Collection[str]) -> str:
    """The mechanism that `name` means, which must be one of those `present`."""
    mechanism = choose("mechanism", name, MECHANISMS)
    if mechanism not in present:
        raise ProbeError(f"this model has no {mechanism!r} to remove; choose from: {', '.join(present) or 'nothing'}")
    return mechanism


def removal_of(mechanisms: Collection[str]) -> Removal:
    """What removes all these mechanisms at once."""
    held: Removal = {}
    for mechanism in mechanisms:
        for hook, value in MECHANISMS[mechanism].items():
            if held.setdefault(hook, value) != value:
                raise ProbeError(f"{' and '.join(mechanisms)} cannot all be removed: {hook} would be both 0 and 1")
    return held
