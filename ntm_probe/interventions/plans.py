"""A user's interventions for many models: the same for all, made for each by a function, or given seed by seed."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

from ntm_probe.errors import ProbeError
from ntm_probe.interventions.heads import Without
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.machine import Machine
from ntm_probe.models.rollout import listed_interventions
from ntm_probe.registry import faults_of, signature_of
from ntm_probe.tasks import Episodes

type Fixed = Intervenes | Iterable[Intervenes]
type Interventions = Fixed | Callable[[Machine, Episodes], Fixed] | Mapping[int, Any]


class Plan:
    """`plan(seed, model, episodes)` gives the interventions for that run. What can be checked is checked at once."""

    def __init__(self, given: Interventions | Plan | None, name: str = "") -> None:
        self.name = name or getattr(given, "name" if isinstance(given, Plan) else "__name__", "")
        self.given: Any = given
        if isinstance(given, Mapping):
            if not all(isinstance(seed, Integral) for seed in given):
                raise ProbeError("a dictionary of interventions has seeds as its keys here, and not names")
            self.given = {seed: Plan(own) for seed, own in given.items()}
        elif isinstance(given, Plan):
            self.given = given.given
        elif not callable(given) or isinstance(given, type):
            fixed: Any = [given] if isinstance(given, str) else given  # A name or a class is refused by its kind.
            self.given = [] if fixed is None else listed_interventions(fixed)
        elif not takes(given, 2):
            raise ProbeError("a function that makes interventions must take the model and the episodes")
        if not self.name or self.name == "<lambda>":
            self.name = " and ".join(map(repr, self.given)) if isinstance(self.given, list) else "interventions"

    def __bool__(self) -> bool:
        return self.given != []

    def __call__(self, seed: int, model: Machine, episodes: Episodes) -> list[Intervenes]:
        if isinstance(self.given, list):
            return self.given
        if isinstance(self.given, dict):
            if seed not in self.given:
                raise ProbeError(f"the interventions are given by seed, and seed {seed} has none; give it [] for none")
            return self.given[seed](seed, model, episodes)
        with faults_of(f"{self.name}, for seed {seed}"):
            return listed_interventions(self.given(model, episodes))


def named_plans(given: Interventions | Mapping[str, Any] | Plan | None) -> dict[str, Plan]:
    """Several sets of interventions by name, or else one under its own. In place of a set, text names a mechanism."""
    if isinstance(given, Mapping) and all(isinstance(name, str) for name in given):
        return {
            str(name): Plan(Without(own.split("+")) if isinstance(own, str) else own, str(name))
            for name, own in given.items()
        }
    plan = Plan(given)  # type: ignore[arg-type]
    return {plan.name: plan} if plan else {}


def takes(function: Callable[..., Any], arguments: int) -> bool:
    """Whether it can be called with so many."""
    try:
        signature_of(function).bind(*range(arguments))
    except TypeError:
        return False
    return True
