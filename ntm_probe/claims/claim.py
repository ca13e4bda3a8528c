"""The one form of a claim about a model's mechanism.

A new claim is one new file in the folder of its task, which ends with `CLAIM = MyClaim()`.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import xarray as xr

from ntm_probe import registry
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Task

OTHER = "other"  # It performs the task, but passes the test of no named mechanism.
FAILS = "fails-task"  # It does not perform the task well enough to have a mechanism.
NO_MEMORY = "no-memory"  # It has no memory for the claim to be about.
UNTESTED = "untested"  # The test cannot be made on it: its settings rule out the intervention, or a control fails.
NO_EVIDENCE = (FAILS, NO_MEMORY, UNTESTED)  # A seed with one of these findings counts neither for a claim nor against.


class Finding(NamedTuple):
    mechanism: str  # The paper's, a variant, a rival, OTHER, or one of NO_EVIDENCE.
    score: float  # Continuous: near 1 for the paper's mechanism, and near 0 by chance.


class Claim(ABC):
    """What the paper says, how to `measure` one model, and how to `judge` the measurements.

    A claim is one statement, and a seed supports it only if all of the statement holds of that seed. A claim knows a
    model only by running it: from its traces, its `shapes` and its response to interventions.
    """

    registered_as = "claim"

    name: str
    task: str = ""
    order: int = 0  # Its place among the claims about its task.
    statement: str
    where: str  # In the paper.
    observed: str
    intervened: str
    mechanism: str  # The name of the paper's mechanism.
    variants: Mapping[str, str] = {}  # Other findings that imply the whole statement, each with what it means.
    rivals: Mapping[str, str]  # Findings that do not, likewise.
    rule: str
    sentence: str  # The deciding numbers: a template for `str.format`, over the measurements with no dimensions.
    episodes: int = 32  # In each run, unless the user says otherwise.
    least_episodes: int = 8  # Fewer would leave some condition with none, so a smaller request is raised to this.
    needs_memory: bool = True
    every_seed_counts: bool = False  # Solved or not: for a claim about the very score that decides what is solved.

    @abstractmethod
    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        """One model's measurements: all that `judge`, the `sentence` and the claim's figure need.

        It works on any model with a memory, even an untrained one, and gives each the same variables.
        """

    @abstractmethod
    def judge(self, measured: xr.Dataset) -> Finding:
        """The `rule`, applied to one model's measurements."""

    def decided_in_advance(self, model: Machine) -> str | None:
        """If the model's settings leave it no choice of mechanism, a sentence that says why."""
        return None

    def caveat(self, model: Machine) -> str | None:
        """If the model's settings explain a part of the measurements, a sentence that says which."""
        return None

    def is_supported_by(self, mechanism: str) -> bool:
        return mechanism == self.mechanism or mechanism in self.variants


def claims_about(task: str) -> dict[str, Claim]:
    """The claims about a task, by name, in the paper's order. Users' own tasks have none."""
    own = {name: claim for name, claim in registry.registered("claim").items() if claim.task == task}
    if not find_spec(f"{__package__}.{task.replace('-', '_')}"):
        return own
    folder = import_module(f"{__package__}.{task.replace('-', '_')}")
    modules = (import_module(f"{folder.__name__}.{file.name}") for file in pkgutil.iter_modules(folder.__path__))
    claims = [module.CLAIM for module in modules if hasattr(module, "CLAIM")]
    return {claim.name: claim for claim in sorted(claims, key=lambda claim: (claim.order, claim.name))} | own


def can_be_resized(model: Machine) -> bool:
    """Whether rows can be added to its memory. They cannot if each was learned."""
    return "initial_memory" not in dict(model.named_parameters())


def has_identical_rows(model: Machine) -> bool:
    """Whether unwritten rows are all alike, so that no key can tell them apart."""
    return bool((model.initial_memory == model.initial_memory[:1]).all())
