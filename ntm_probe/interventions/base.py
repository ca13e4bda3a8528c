"""What all interventions share: they are frozen values, which become edits for one run and leave nothing behind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from torch import Tensor

from ntm_probe.errors import choose
from ntm_probe.interventions.directions import basis_of
from ntm_probe.interventions.selection import Selectors, listed
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.models.hooks import HookPoints
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes

Intact = Callable[[str], Tensor]  # A hook point's trace in a run with no interventions.


class Intervention(Selectors, ABC):
    """A change to a run. Pass a list of them to `ntm_probe.run`, or to the model: they apply in order."""

    @abstractmethod
    def edits(self, model: Machine, episodes: Episodes, intact: Intact) -> list[Edit]:
        """The edits that carry it out."""

    def __repr__(self) -> str:
        given = [(one, getattr(self, one.name)) for one in sorted(fields(self), key=lambda one: bool(one.kw_only))]
        shown = [f"{one.name}={_show(value)}" for one, value in given if value is not one.default]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, eq=False, repr=False)
class AtHook(Intervention):
    """An intervention at a hook point, at each of a list of them, or at the whole `"state"`."""

    hook: str | Sequence[str]

    def edits(self, model: Machine, episodes: Episodes, intact: Intact) -> list[Edit]:
        sites = [self.site(hook, model, episodes) for hook in hooks_named(self.hook, model.hooks)]
        return [edit for site in sites for edit in self.edits_at(site, intact)]

    def site(self, hook: str, model: Machine, episodes: Episodes) -> Site:
        return Site(hook, self, model, episodes)

    @abstractmethod
    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        """The edits at one hook point."""


@dataclass(frozen=True, eq=False, repr=False)
class Directed(AtHook):
    """An intervention that `along` can limit to some directions [direction, *value], or to one.

    Of the change that it would make, it then makes only the part that lies in their span.
    """

    along: Any = field(default=None, kw_only=True)

    def site(self, hook: str, model: Machine, episodes: Episodes) -> Site:
        site = super().site(hook, model, episodes)
        if self.along is not None:
            site.basis = basis_of(self.along, site)
        return site


def hooks_named(names: str | Sequence[str], points: HookPoints) -> list[str]:
    """The hook points that the names mean. `state` is all that one step hands to the next."""
    chosen = [choose("hook point", name, [*points, "state"]) for name in listed("hook point", names)]
    hooks = [hook for name in chosen for hook in (points.state if name == "state" else [name])]
    return list(dict.fromkeys(hooks))


def _show(value: Any) -> str:
    if getattr(value, "shape", ()):
        return f"<array {tuple(value.shape)}>"
    return "<trace>" if hasattr(value, "keys") else repr(value)
