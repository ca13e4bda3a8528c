"""All that decides a recording's weights, and how a recipe and a user's changes combine into it."""

import bisect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.architecture import Architecture, Encoding, LstmSettings
from ntm_probe.models.catalogue import DEFAULT_MODEL, MATCHED, choose_model, parts_of
from ntm_probe.models.footprint import Footprint
from ntm_probe.models.mechanisms import check_built_without, mechanisms_of, removal_of
from ntm_probe.models.memory import Memory
from ntm_probe.models.scripted import SCRIPTS, build_script, dial_of
from ntm_probe.models.settings import Group, ScriptSettings, read_setting
from ntm_probe.registry import faults_of, is_built_in, look_up
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.recipes import choose_recipe, recipe_for
from ntm_probe.training.schedule import TrainingSettings
lazy from ntm_probe.models.machine import Machine
lazy from ntm_probe.training.sending import pickled_with_code

SAVED = "saved"  # In place of a recipe's name, for models that were trained elsewhere.

#: Settings are listed, and named in a recording's folder, with the sizes first and then the initial values.
_FIRST = (
    "controller", "layers", "units", "read_heads", "write_heads", "locations", "columns", "max_shift", "shift_form",
    "initial_memory", "memory_deviation", "signed_bits", "number_gain", "weight_gain", "head_gain",
)  # fmt: skip


@dataclass(frozen=True)
class Settings:
    task: Task
    model: str
    recipe: str
    without: tuple[str, ...]
    architecture: Architecture | ScriptSettings
    training: TrainingSettings | None  # A script has none, and nor has a model that was trained elsewhere.

    def flat(self) -> dict[str, Any]:
        """Every setting that applies to this model, by key."""
        head = {
            "task": self.task.name,
            "model": self.model,
            "recipe": self.recipe,
            "without": "+".join(self.without) or "none",
        }
        return head | {key: value for key, group in self.groups().items() if (value := getattr(group, key)) is not None}

    def groups(self) -> dict[str, Group]:
        """The group that each applicable key belongs to."""
        own = [self.architecture] if isinstance(self.architecture, ScriptSettings) else self.architecture.groups
        groups = {key: group for group in (*own, self.training) if group for key in type(group).model_fields}
        return {key: groups[key] for key in _FIRST if key in groups} | groups

    def build(self, seed: int, attempt: int = 0) -> Machine:
        """The untrained model of that seed."""
        if isinstance(self.architecture, ScriptSettings):
            return build_script(self.model, self.architecture, seed, self.without)
        return self.architecture.build(self.task, seed, self.without, attempt)

    @property
    def is_script(self) -> bool:
        return isinstance(self.architecture, ScriptSettings)

    @property
    def memory(self) -> Memory:
        if isinstance(self.architecture, ScriptSettings):
            return _like_a_script(self.model, self.architecture).memory
        return self.architecture.memory

    @property
    def small_memory(self) -> int:
        """The locations of the small memory that it trains with, or 0. A recipe's gives way if it does not fit."""
        try:
            return _small_memory(self)
        except ProbeError:
            return 0

    @property
    def parameters(self) -> int:
        return self.footprint.parameters

    @cached_property
    def footprint(self) -> Footprint:
        if isinstance(self.architecture, ScriptSettings):
            return _like_a_script(self.model, self.architecture).footprint(self.task)._replace(parameters=0)
        with faults_of(f"the model {self.model} cannot be built"):
            return self.architecture.footprint(self.task)

    @property
    def parts(self) -> list[Any]:
        """The task, and the classes of the memory and the controller: all that may be a user's own."""
        return [self.task] if isinstance(self.architecture, ScriptSettings) else [self.task, *self.architecture.parts]

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Settings:
        """The inverse of `flat`. It consults no recipe, so a recording keeps its meaning when recipes change."""
        values = dict(values)
        task, recipe, without = get_task(values.pop("task")), values.pop("recipe"), values.pop("without")
        model = choose_model(values.pop("model"), task.name)
        if model in SCRIPTS:
            script = ScriptSettings.of(values)
            dial_of(model, script)  # It refuses a dial that the script lacks, before anything is recorded.
            return cls(task, model, recipe, _mechanisms(without, _like_a_script(model, script)), script, None)

        values.pop("controller", None)  # The model's name says which.
        for key in values:
            choose("setting", key, _keys_of(model))
        memory, controller = parts_of(model)
        architecture = Architecture(_take(controller, values), _take(memory, values), _take(Encoding, values))
        training = None if recipe == SAVED else _fitted(_take(TrainingSettings, values), task)
        return cls(task, model, recipe, _mechanisms(without, architecture), architecture, training)

    def __reduce__(self) -> tuple[Callable[[bytes], Settings], tuple[bytes]]:
        """A user's classes travel with their code."""
        modules = {part.__module__ for part in self.parts if not is_built_in(part)}
        with faults_of(f"the code of {self.model} on {self.task.name} cannot be sent to a worker"):
            return _unpickle, (pickled_with_code([getattr(self, field.name) for field in fields(self)], modules),)


def resolve(task: str | Task, changes: Mapping[str, Any] | None = None) -> Settings:
    """A task's recipe with a user's changes. Beside the settings' keys, those may be `model`, `recipe` and `without`.

    >>> resolve("Copy", {"model": "ntm-ff", "heads": "2", "learning_rate": "1e-3"}).flat()["write_heads"]
    2
    """
    found = get_task(task)
    changes = _by_normal_key(changes or {})
    model = choose_model(changes.pop("model", DEFAULT_MODEL), found.name)
    recipe, keys = changes.pop("recipe", "default"), _keys_of(model)
    if model in SCRIPTS:
        recipe, start = choose("recipe", recipe, ["default", "general", *found.recipes]), SCRIPTS[model].defaults
    else:
        recipe = choose_recipe(found, model, recipe)
        start = recipe_for(found, model, recipe, parts_of(model)[0], keys)
    head = {"task": found, "model": model, "recipe": recipe, "without": changes.pop("without", ())}
    changes = {choose(f"{model} setting", key, keys): value for key, value in changes.items()}
    settings = Settings.from_flat(head | _each_head(start) | split_heads(changes))
    if "small_memory" in changes:
        _small_memory(settings)
    return _with_matching_units(settings) if model == MATCHED and "units" not in changes else settings


def changed_keys(settings: Settings) -> list[str]:
    """Those whose values are not what the model's recipe gives today."""
    plain = resolve(settings.task, {"model": settings.model, "recipe": settings.recipe}).flat()
    plain["recipe"] = resolve(settings.task, {"model": settings.model}).recipe
    return [key for key, value in settings.flat().items() if value != plain.get(key)]


def settable(settings: Settings) -> dict[str, tuple[Any, str]]:
    """Each key that a user may set, with its value and its meaning."""
    rows, groups, keys = {}, settings.groups(), _keys_of(settings.model)
    for key, group in groups.items():
        if key == "read_heads" and "write_heads" in groups:
            rows["heads"] = getattr(group, key), "Read heads, and as many write heads."
        if key in keys:
            rows[key] = getattr(group, key), type(group).model_fields[key].description or ""
    return rows


def normal_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def split_heads(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turns a user's `heads` into `read_heads` and `write_heads`, which may stand beside it only if they agree."""
    for key in ("read_heads", "write_heads"):
        if "heads" in values and key in values:
            both, one = (read_setting(name, values[name], int) for name in ("heads", key))
            if both != one:
                raise ProbeError(
                    f"heads is {both} but {key} is {one}; give either heads, which sets both kinds, "
                    "or read_heads and write_heads"
                )
    return _each_head(values)


def _by_normal_key(changes: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in changes.items():
        if normal_key(key) in found:
            raise ProbeError(f"{normal_key(key)} is given twice")
        found[normal_key(key)] = value
    return found


def _keys_of(model: str) -> list[str]:
    """All that may be set on a model."""
    if model in SCRIPTS:
        return [key for key in ScriptSettings.model_fields if key not in SCRIPTS[model].unused]
    memory, controller = parts_of(model)
    groups: list[type[Group]] = (
        [controller, memory, Encoding, TrainingSettings] if memory.hooks else [controller, Encoding, TrainingSettings]
    )
    keys = [key for group in groups for key in group.model_fields if key != "controller"]
    return ["heads", *keys] if {"read_heads", "write_heads"} <= {*keys} else keys


def _take[AnyGroup: Group](group: type[AnyGroup], values: Mapping[str, Any]) -> AnyGroup:
    """A key that two groups have, such as `locations`, goes to both."""
    return group.of({key: value for key, value in values.items() if key in group.model_fields})


def _fitted(training: TrainingSettings, task: Task) -> TrainingSettings:
    """Checks the settings that name a size of the task."""
    sizes = {
        "curriculum_size": choose("curriculum_size", training.curriculum_size, ["all", *task.training_sizes]),
        "shrink_size": choose("shrink_size", training.shrink_size, ["none", *task.training_sizes]),
    }
    return training.updated(sizes)


def _small_memory(settings: Settings) -> int:
    memory, locations = settings.memory, settings.training.small_memory if settings.training else 0
    if not (memory.hooks and 0 < locations < memory.locations):
        return 0
    if memory.initial_memory == "learned":
        raise ProbeError("a learned initial memory has a fixed number of rows, so small_memory must be 0")
    return memory.updated({"locations": locations}).locations


def _like_a_script(name: str, script: ScriptSettings) -> Architecture:
    """A network with the memory and the mechanisms that the script has, and of about its size."""
    memory = _take(look_up("memory", SCRIPTS[name].memory), _each_head({"locations": script.locations, "heads": 2}))
    return Architecture(LstmSettings(), memory, Encoding())


def _unpickle(content: bytes) -> Settings:
    return Settings(*pickle.loads(content))


def _each_head(values: Mapping[str, Any]) -> dict[str, Any]:
    both = dict.fromkeys(["read_heads", "write_heads"], values["heads"]) if "heads" in values else {}
    return both | {key: value for key, value in values.items() if key != "heads"}


def _mechanisms(given: Any, architecture: Architecture) -> tuple[str, ...]:
    """Reads names that are listed, or joined by + or commas."""
    text = "+".join(map(str, given)) if isinstance(given, list | tuple | set) else str(given)
    names = [name for name in text.replace(",", "+").split("+") if name.strip().lower() not in ("", "none")]
    memory, recurrent = architecture.memory, architecture.controller.recurrent
    mechanisms = sorted({check_built_without(name, memory, recurrent) for name in names})
    removal_of(mechanisms, mechanisms_of(memory, recurrent))
    return tuple(mechanisms)


def _with_matching_units(settings: Settings) -> Settings:
    """The LSTM whose width gives it most nearly as many parameters as the task's default model has."""
    wanted = resolve(settings.task, {"recipe": settings.recipe}).parameters

    def with_units(units: int) -> Settings:
        return Settings.from_flat(settings.flat() | {"task": settings.task, "units": units})

    widths = range(1, 513)
    above = bisect.bisect(widths, wanted, key=lambda units: with_units(units).parameters)
    nearest = map(with_units, widths[max(above - 1, 0) : above + 1])
    return min(nearest, key=lambda one: abs(one.parameters - wanted))
