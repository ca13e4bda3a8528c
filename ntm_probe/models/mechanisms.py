"""The mechanisms that `ablate` removes from a trained model, and that `record --without` trains without."""

from collections.abc import Collection, Mapping
from typing import Any

from ntm_probe.errors import ProbeError, choose, plain
from ntm_probe.models.memory import Memory, Removal
from ntm_probe.registry import registered


def mechanisms_of(memory: Memory, recurrent: bool) -> dict[str, Removal]:
    """The mechanisms of a model with this memory. Those that are limited to one kind of head come last."""
    found = dict(memory.removals())
    if memory.hooks:
        found["memory"] = {"read_vector": 0.0}
    if recurrent:
        found["recurrence"] = {"recurrence": 0.0}
    return dict(sorted(found.items(), key=lambda item: is_partial(item[0])))


def is_partial(mechanism: str) -> bool:
    """Whether it is limited to one kind of head, as `read-shift` is."""
    return mechanism.startswith(("read-", "write-"))


def check_mechanism(name: str, present: Collection[str]) -> str:
    """The mechanism that `name` means, which must be one of those `present`."""
    if not present or plain(name) in _of_any_model() - {*map(plain, present)}:
        raise ProbeError(f"this model has no {plain(name)!r} to remove; choose from: {', '.join(present) or 'nothing'}")
    return choose("mechanism", name, present)


def check_built_without(name: str, memory: Memory, recurrent: bool) -> str:
    """The mechanism that `name` means, which must be one that a model can lack from its first step."""
    mechanism = check_mechanism(name, mechanisms_of(memory, recurrent))
    if mechanism in memory.late_mechanisms:
        raise ProbeError(
            f"a {memory.name} model cannot be built without {mechanism!r}, which it needs until its first output; "
            "`ablate` removes it from a trained model after that"
        )
    return mechanism


def removal_of(mechanisms: Collection[str], known: Mapping[str, Removal]) -> Removal:
    """What removes all these mechanisms at once."""
    held: dict[str, Any] = {}
    for mechanism in mechanisms:
        for hook, value in known[mechanism].items():
            if held.setdefault(hook, value) != value:
                names = " and ".join(mechanisms)
                first, second = (getattr(one, "__name__", one) for one in (held[hook], value))
                raise ProbeError(f"{names} cannot all be removed: {hook} would be both {first} and {second}")
    return held


def _of_any_model() -> set[str]:
    memories = registered("memory", installed=False).values()
    return {plain(name) for memory in memories for name in mechanisms_of(memory.model_construct(), recurrent=True)}
