"""Models by name. `MEMORY-CONTROLLER` wires any registered memory to any registered controller, as in `ntm-lstm`."""

from importlib import import_module
from typing import Any

from ntm_probe import registry
from ntm_probe.errors import ProbeError, choose, plain
from ntm_probe.models.architecture import ControllerSettings, settings_class
from ntm_probe.models.memory import Memory
from ntm_probe.models.scripted import SCRIPTS

import_module("ntm_probe.models.memories")  # They register themselves.

DEFAULT_MEMORY, DEFAULT_CONTROLLER = "ntm", "lstm"
DEFAULT_MODEL = f"{DEFAULT_MEMORY}-{DEFAULT_CONTROLLER}"
MATCHED = "lstm-matched"  # Its units follow from the default model's parameter count.
BASELINES = {"lstm": ("none", "lstm"), MATCHED: ("none", "lstm")}  # The paper's LSTMs, which have no memory.


def choose_model(model: Any, task: str) -> str:
    """The name that `model` means. A `Controller` class or a `Memory` class takes the place of the default one."""
    if not isinstance(model, str):
        return _name_of(model if isinstance(model, tuple | list) else [model])
    scripts = [name for name, script in SCRIPTS.items() if script.task == task]
    known = [*_networks(installed=False), *scripts]
    try:
        return choose(f"{task} model", model, known if plain(model) in map(plain, known) else [*_networks(), *scripts])
    except ProbeError as error:
        raise registry.NotRegistered(f"{error}. If a part of it is your own, {registry.HOW_TO_IMPORT}") from None


def parts_of(model: str) -> tuple[type[Memory], type[ControllerSettings]]:
    """Of a model that is not a script, by its chosen name."""
    memory, controller = _networks(installed=False)[model]
    return registry.look_up("memory", memory), settings_class(registry.look_up("controller", controller))


def _networks(installed: bool = True) -> dict[str, tuple[str, str]]:
    memories, controllers = (registry.registered(kind, installed=installed) for kind in ("memory", "controller"))
    pairs = [(memory, controller) for memory in memories for controller in controllers]
    pairs.sort(key=lambda pair: [(name not in (DEFAULT_MEMORY, DEFAULT_CONTROLLER), name) for name in pair])
    return {"-".join(pair): pair for pair in pairs if pair not in BASELINES.values()} | BASELINES


def _name_of(parts: list[Any] | tuple[Any, ...]) -> str:
    names = {}
    for part in parts:
        kind = getattr(part, "registered_as", None)
        if not isinstance(part, type) or kind not in ("memory", "controller") or kind in names:
            raise ProbeError(
                f"a model to train is a name, a Controller class, a Memory class or one of each, not {_brief(part)}; "
                "give their settings in `set`, or store a trained model with ntm_probe.save"
            )
        names[kind] = registry.register(part).name  # type: ignore[attr-defined]
    pair = names.get("memory", DEFAULT_MEMORY), names.get("controller", DEFAULT_CONTROLLER)
    return next(name for name, known in _networks(installed=False).items() if known == pair)


def _brief(part: Any) -> str:
    return f"the class {part.__name__}" if isinstance(part, type) else f"a {type(part).__name__} object"
