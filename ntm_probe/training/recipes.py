"""Which recipe a model gets on a task. The recipes themselves are data, in each task's file."""

from collections.abc import Collection

from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.memory import Memory
from ntm_probe.tasks import Task
from ntm_probe.tasks.recipes import GENERAL, Recipe, baselines

#: A model with no memory has to hold its data in its units. Deep stacks, high rates and open forget gates all help.
GENERAL_BASELINES = baselines(GENERAL | {"layers": 3, "learning_rate": 0.006, "forget_bias": 3}, layers=3, units=128)


def choose_recipe(task: Task, model: str, name: str) -> str:
    """`default` is the task's own recipe for that model if there is one, and otherwise `general`."""
    name = choose(f"{task.name} recipe", name, ["default", "general", *task.recipes])
    if name == "general" or _own(task, model, name) is not None:
        return name
    if name == "default":
        return "general"
    raise ProbeError(f"{task.name} has a {name} recipe only for: {', '.join(task.recipes[name])}")


def recipe_for(task: Task, model: str, name: str, memory: type[Memory], keys: Collection[str]) -> Recipe:
    """The settings of a chosen recipe. `keys` are those that the model has, and it takes no others of the general one.

    A task's own recipe starts from each setting's plain default, or with `"recipe": "general"` from the general one.
    """
    own = {"recipe": "general"} if name == "general" else dict(_own(task, model, name) or {})
    start: Recipe = {}
    if base := own.pop("recipe", None):
        choose("recipe to start from", base, ["general"])
        start = GENERAL_BASELINES.get(model, GENERAL) | dict(memory.general_recipe)
    if task.locations is not None:
        start["locations"] = task.locations
    return {key: value for key, value in start.items() if key in keys} | own


def _own(task: Task, model: str, name: str) -> Recipe | None:
    by_model = task.recipes.get(name, {})
    return by_model.get(model, by_model.get("*"))
