"""The one form of a claim about a model's mechanism, for the built-in claims and for users' own."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from ntm_probe import registry
from ntm_probe.checks.faults import require
from ntm_probe.claims.panels import Panel
from ntm_probe.errors import choose, plain
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Task, get_task

OTHER, FAILS, NO_MEMORY, INAPPLICABLE, UNTESTED = "other", "fails-task", "no-memory", "does-not-apply", "untested"
MEANINGS = {
    OTHER: "it performs the task, but passes the test of no named mechanism",
    FAILS: "it does not perform the task well enough to have a mechanism",
    NO_MEMORY: "the model has no memory and no heads for the claim to be about",
    INAPPLICABLE: "the model lacks a hook point or a mechanism that the claim is about",
    UNTESTED: "the model's settings rule out the intervention, or it fails the test's control",
}
NO_EVIDENCE = (FAILS, NO_MEMORY, INAPPLICABLE, UNTESTED)  # Such a seed counts neither for a claim nor against it.
#: An `eligible` seed is one whose finding is asked for, as a solved seed's is. It is `counted` if it could be tested.
LABELS = ("seed", "sequences", "solved", "eligible", "counted", "mechanism", "score")


class Finding(NamedTuple):
    mechanism: str  # The claimed one, a variant, a rival, or one of MEANINGS.
    score: float  # Continuous: near 1 for the claimed mechanism, and near 0 by chance.


class Cost(NamedTuple):
    """The largest run that a claim makes, from which its need for memory is estimated."""

    steps: int | None = None  # By default, those of the task's largest training size.
    copies: int = 1  # Of each episode that is asked for.
    at_once: int | None = None  # The most episodes in one run, if it takes them in batches.


class Claim(ABC):
    """A statement about one model, how to `measure` that model, and how to `judge` the measurements.

    A seed supports a claim only if all of the statement holds of that seed. A claim knows a model only by running it:
    from its traces, its `shapes` and its response to interventions.
    """

    registered_as = "claim"

    name: str
    task: str | Task | type[Task]
    statement: str
    mechanism: str  # The name of the finding that supports the statement.
    variants: Mapping[str, str] = {}  # Other findings that imply the whole statement, each with what it means.
    rivals: Mapping[str, str] = {}  # Findings that do not, likewise.
    needs: Collection[str] = ("memory",)  # Hook points and mechanisms. A model that lacks one is no evidence.
    memory: str = ""  # If it is about one kind of memory, its name. It is then not listed for other models.
    replaces: str = ""  # A claim whose whole test it includes. That one is then not listed beside it.

    where: str = ""  # Who makes the claim, and where.
    observed: str = ""  # These three describe the test in a report.
    intervened: str = ""
    rule: str = ""
    sentence: str = ""  # The deciding numbers: a template for `str.format`, over the measurements with no dimensions.
    figure: Sequence[Panel] = ()  # By default, it shows every measurement with up to one dimension.
    order: float = np.inf  # Its place among the claims about its task.

    episodes: int = 32  # In each run, unless the user says otherwise.
    least_episodes: int = 8  # Fewer would leave some condition with none, so a smaller request is raised to this.
    scores_intact: bool = False  # It scores the intact model as `evaluate` does, so a report runs the same episodes.
    scores_final: bool = False  # It takes the final score on the first test episodes, so a report runs them all.
    cost: Cost = Cost()
    every_seed_counts: bool = False  # Solved or not: for a claim about the very score that decides what is solved.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.where = vars(cls).get("where", "")  # A variation on a published claim was not published.

    @abstractmethod
    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        """All that `judge`, the `sentence` and the `figure` need. Even an untrained model gets the same variables."""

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

    def lacking(self, model: Machine) -> list[str]:
        """What the claim needs and this kind of model does not have."""
        return [name for name in self.needs if name not in model.hooks and name not in model.removals]

    def applies_to(self, model: Machine) -> bool:
        return not self.lacking(model)

    def guarded(self) -> AbstractContextManager[None]:
        """Within it, a mistake in the claim's code becomes a `ProbeError` of one line."""
        return registry.faults_of(f"the claim {self.name!r} fails")

    def validate(self) -> None:
        """Refuses mistakes in what the claim declares."""
        with self.guarded():
            for part in ("task", "statement", "mechanism"):
                require(getattr(self, part, None), f"it does not set `{part}`")
            require(isinstance(self.rivals, Mapping), "`rivals` must be a dictionary from each name to its meaning")
            require(not isinstance(self.needs, str), f"`needs` must be a list of names, as in [{self.needs!r}]")
            require(self.mechanism not in {*MEANINGS, *self.rivals}, f"{self.mechanism!r} cannot be its `mechanism`")

    def examine(self, model: Machine, task: Task, episodes: int | None = None) -> tuple[xr.Dataset, Finding]:
        """One model's measurements and finding."""
        if not self.applies_to(model):
            return xr.Dataset(), Finding(INAPPLICABLE if model.has_memory else NO_MEMORY, np.nan)
        with self.guarded():
            measured = self.measure(model, task, max(episodes or self.episodes, self.least_episodes))
            require(isinstance(measured, xr.Dataset), f"`measure` must return a Dataset, not a {_kind(measured)}")
            for name in (*LABELS, "claim", "supports"):
                require(name not in measured, f"the table of seeds has its own {name!r}; rename the measurement")
            self.evidence({str(name): value.item() for name, value in measured.items() if not value.ndim})
            for name in (name for panel in self.figure for name in panel.variables):
                require(name in measured, f"its `figure` shows {name!r}, which `measure` does not return")
            finding = self.judge(measured)
            require(isinstance(finding, Finding), f"`judge` must return a Finding, not a {_kind(finding)}")
            known = [self.mechanism, *self.variants, *self.rivals, *MEANINGS]
            return measured, Finding(choose("mechanism", finding.mechanism, known), float(finding.score))

    def evidence(self, numbers: Mapping[str, object]) -> str:
        """The `sentence` with these measurements in it. Without one, it lists them."""
        if self.sentence:
            return self.sentence.format(**numbers)
        listed = [f"{name} is {value:.3g}" for name, value in numbers.items() if isinstance(value, int | float)]
        return f"In the measurements, {', '.join(listed)}." if listed else ""


def claims_about(task: str | Task) -> dict[str, Claim]:
    """The registered claims about a task, by name. It refuses any claim whose own task is unknown."""
    _import_built_in_claims()
    wanted, found = plain(task if isinstance(task, str) else get_task(task).name), []
    for claim in registry.registered("claim").values():
        claim.validate()
        with claim.guarded():
            if plain(claim.task) == wanted or plain(get_task(claim.task).name) == wanted:
                found.append(claim)
    return {claim.name: claim for claim in sorted(found, key=lambda claim: (claim.order, claim.name))}


def listed_claims(task: Task, model: Machine) -> dict[str, Claim]:
    """The claims that are tested on this kind of model, unless the user names some."""
    own = {name: claim for name, claim in claims_about(task).items() if claim.memory in ("", model.memory.name)}
    replaced = {claim.replaces for claim in own.values()}
    return {name: claim for name, claim in own.items() if name not in replaced}


@cache
def _import_built_in_claims() -> None:
    """They are in the folders beside this file, and register themselves."""
    for folder in Path(__file__).parent.glob("*/"):
        for file in pkgutil.iter_modules([str(folder)]):
            import_module(f"{__package__}.{folder.name}.{file.name}")


def _kind(value: object) -> str:
    return type(value).__name__
