"""All that decides a recording's weights, and how a recipe and a user's changes combine into it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.footprint import Footprint
from ntm_probe.models.mechanisms import check_mechanism, mechanisms_of, removal_of
from ntm_probe.models.scripted import SCRIPTS, build_script, dial_of
from ntm_probe.models.settings import Group, NetworkSettings, ScriptSettings, read_setting
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.recipes import MODELS, RECIPES, recipe_for
from ntm_probe.training.schedule import TrainingSettings

if TYPE_CHECKING:
    from ntm_probe.models.ntm import NTM

DEFAULT_MODEL = "ntm-lstm"
_WITHOUT_MEMORY = (
    "controller",
    "layers",
    "units",
    "signed_bits",
    "number_gain",
    "weight_gain",
    "bias_deviation",
    "forget_bias",
)


@dataclass(frozen=True)
class Settings:
    task: str
    model: str
    recipe: str
    without: tuple[str, ...]
    architecture: NetworkSettings | ScriptSettings
    training: TrainingSettings | None  # A script has none.

    def flat(self) -> dict[str, Any]:
        """Every setting that applies to this model, by key."""
        head = {
            "task": self.task,
            "model": self.model,
            "recipe": self.recipe,
            "without": "+".join(self.without) or "none",
        }
        return head | {key: getattr(group, key) for key, group in self.groups().items()}

    def groups(self) -> dict[str, Group]:
        """The group that each applicable key belongs to."""
        groups: dict[str, Group] = {
            key: group for group in (self.architecture, self.training) if group for key in type(group).model_fields
        }
        if isinstance(self.architecture, NetworkSettings) and not self.architecture.read_heads:
            return {key: group for key, group in groups.items() if group is self.training or key in _WITHOUT_MEMORY}
        return groups

    def build(self, seed: int, attempt: int = 0) -> NTM:
        """The untrained model of that seed."""
        if isinstance(self.architecture, ScriptSettings):
            return build_script(self.model, self.architecture, seed, self.without)
        from ntm_probe.models.build import build_network  # It imports PyTorch, which listing settings does not need.

        return build_network(get_task(self.task), self.architecture, seed, self.without, attempt)

    @property
    def parameters(self) -> int:
        task, network = get_task(self.task), self.architecture
        return network.parameter_count(task.inputs, task.outputs) if isinstance(network, NetworkSettings) else 0

    @property
    def footprint(self) -> Footprint:
        return Footprint.of_settings(self.architecture, self.parameters)

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Settings:
        """The inverse of `flat`. It consults no recipe, so a recording keeps its meaning when recipes change."""
        values = dict(values)
        task = get_task(values.pop("task"))
        model, recipe = _model_for(task, values.pop("model")), choose("recipe", values.pop("recipe"), RECIPES)
        without = values.pop("without")
        if model in SCRIPTS:
            script = ScriptSettings().updated(values)
            dial_of(model, script)  # It refuses a dial that the script lacks, before anything is recorded.
            return cls(task.name, model, recipe, _mechanisms(without, True, True), script, None)

        for_training = {key: values.pop(key) for key in TrainingSettings.model_fields if key in values}
        network, training = NetworkSettings().updated(MODELS[model] | values), TrainingSettings().updated(for_training)
        if model.startswith("ntm") and not network.read_heads:
            raise ProbeError(f"{model} needs at least 1 head; the models with no memory are lstm and lstm-matched")
        choose("curriculum_size", training.curriculum_size, ["all", *task.training_sizes])
        mechanisms = _mechanisms(without, network.read_heads > 0, network.controller == "lstm")
        return cls(task.name, model, recipe, mechanisms, network, training)


def resolve(task: str, changes: Mapping[str, Any] | None = None) -> Settings:
    """A task's recipe with a user's changes. Beside the settings' keys, those may be `model`, `recipe` and `without`.

    >>> resolve("Copy", {"model": "ntm-ff", "heads": "2", "learning_rate": "1e-3"}).flat()["write_heads"]
    2
    """
    found = get_task(task)
    changes = _by_normal_key(changes or {})
    model = _model_for(found, changes.pop("model", DEFAULT_MODEL))
    recipe = choose("recipe", changes.pop("recipe", "default"), RECIPES)
    head = {"task": found.name, "model": model, "recipe": recipe, "without": changes.pop("without", ())}
    values = head | _each_head(SCRIPTS[model].defaults if model in SCRIPTS else recipe_for(found.name, model, recipe))

    keys = list(settable(Settings.from_flat(values)))
    changes = {choose(f"{model} setting", key, keys): value for key, value in changes.items()}
    settings = Settings.from_flat(values | split_heads(changes))
    if model == "lstm-matched" and "units" not in changes:
        return Settings.from_flat(settings.flat() | {"units": _matching_units(settings)})
    return settings


def settable(settings: Settings) -> dict[str, tuple[Any, str]]:
    """Each key that a user may set, with its value and its meaning."""
    rows = {}
    for key, group in settings.groups().items():
        if key == "read_heads":
            rows["heads"] = getattr(group, key), "Read heads, and as many write heads."
        if key != "controller":  # The model's name says which.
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


def _model_for(task: Task, name: str) -> str:
    return choose(f"{task.name} model", name, [*MODELS, *(key for key in SCRIPTS if SCRIPTS[key].task == task.name)])


def _each_head(values: Mapping[str, Any]) -> dict[str, Any]:
    both = dict.fromkeys(["read_heads", "write_heads"], values["heads"]) if "heads" in values else {}
    return both | {key: value for key, value in values.items() if key != "heads"}


def _mechanisms(given: Any, has_memory: bool, recurrent: bool) -> tuple[str, ...]:
    """Reads names that are listed, or joined by + or commas."""
    text = "+".join(map(str, given)) if isinstance(given, list | tuple | set) else str(given)
    names = [name for name in text.replace(",", "+").split("+") if name.strip().lower() not in ("", "none")]
    mechanisms = sorted({check_mechanism(name, mechanisms_of(has_memory, recurrent)) for name in names})
    removal_of(mechanisms)
    return tuple(mechanisms)


def _matching_units(settings: Settings) -> int:
    """The width at which an LSTM has most nearly as many parameters as the task's `ntm-lstm`."""
    task, network = get_task(settings.task), settings.architecture
    assert isinstance(network, NetworkSettings)
    wanted = resolve(task.name, {"recipe": settings.recipe}).parameters

    def miss(units: int) -> int:
        return abs(network.model_copy(update={"units": units}).parameter_count(task.inputs, task.outputs) - wanted)

    return min(range(1, 513), key=miss)
