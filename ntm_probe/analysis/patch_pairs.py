"""The clean and the corrupted run between which `patch` moves values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.heads import Roll
from ntm_probe.interventions.plans import Interventions, Plan, takes
from ntm_probe.models.hooks import WEIGHTINGS
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.episodes import concatenate
from ntm_probe.tasks.phases import NO_MATCH, match_answers, match_steps
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.twins import other_sizes

type Twins = Callable[[Episodes], Episodes]
type Corruption = str | Twins | Interventions | Plan

DIRECTIONS = ("clean-into-corrupted", "corrupted-into-clean")
POSITIONS = ("head-position", "read-position", "write-position")
DISPLACEMENT = {"read": 3, "write": -2}  # Unequal, so that a read head does not follow the write head.


@dataclass(frozen=True, eq=False)
class Pairs:
    """Clean episodes and their corrupted twins. A row is one of the clean ones, or after them one of the twins.

    Twins may differ in size. A value is then moved between the same places in a phase, and answers are compared in
    their order. A row is judged on all of its twin's answers, so the shorter runs on, with the longer one's input.
    """

    corruption: str
    clean: Episodes
    corrupted: Episodes
    plan: Plan = field(default_factory=lambda: Plan(None))  # What is done to the corrupted run.
    displaced: dict[str, np.ndarray] = field(default_factory=dict)  # For each kind of head, [pair]: its step.

    def __len__(self) -> int:
        return len(self.clean)

    @property
    def twin(self) -> np.ndarray:
        """[row]: the other row of its pair."""
        return np.roll(np.arange(2 * len(self)), len(self))

    @cached_property
    def answer_step(self) -> np.ndarray:
        """[row, step]: the twin's step with whose output this one's is compared, or `NO_MATCH`."""
        return np.where(self._alignment[1], self._alignment[0], NO_MATCH)

    @cached_property
    def episodes(self) -> Episodes:
        """All rows, each run on as far as its twin. The steps that are `scored` are those that are compared."""
        both, (twin_step, is_compared) = self._both, self._alignment
        own_step = np.arange(twin_step.shape[1])
        is_own = own_step < both.valid.sum(1)[:, None]
        row = np.where(is_own, np.arange(len(both))[:, None], self.twin[:, None])
        extended = both.gathered(row, np.where(is_own, own_step, twin_step), is_own | (twin_step != NO_MATCH))
        return replace(extended, scored=is_compared)

    @cached_property
    def runs_on(self) -> np.ndarray:
        """[row]: it has fewer answers of its own than its twin."""
        answers = self._both.scored.sum(1)
        return answers < answers[self.twin]

    def steps_at(self, step: int) -> np.ndarray:
        """[row]: each one's own step for this step of the clean run. It is `NO_MATCH` unless both twins have one."""
        matched = self._matched[:, step]
        return np.concatenate([np.where(matched == NO_MATCH, NO_MATCH, step), matched])

    @cached_property
    def _both(self) -> Episodes:
        return concatenate([self.clean, self.corrupted])

    @cached_property
    def _matched(self) -> np.ndarray:
        return match_steps(self.clean.phase, self.corrupted.phase)

    @cached_property
    def _alignment(self) -> tuple[np.ndarray, np.ndarray]:
        scored = self._both.scored
        twin_step = match_answers(scored, scored[self.twin], self._both.valid[self.twin].sum(1))
        return twin_step, (twin_step != NO_MATCH) & scored[self.twin[:, None], twin_step]


def choose_corruption(
    corrupt: Corruption | None, task: Task, model: Machine, hooks: Sequence[str]
) -> str | Twins | Plan:
    """The corruption that `corrupt` names. Changing an item moves no head, so weightings default to `head-position`."""
    positions = POSITIONS if len(model.heads) == 2 else tuple(f"{head}-position" for head in model.heads)
    if isinstance(corrupt, str):
        return choose(f"corruption of {task.name}", corrupt, [*task.corruptions, *positions, *task.training_sizes])
    if corrupt is not None:
        makes_twins = callable(corrupt) and not isinstance(corrupt, type) and takes(corrupt, 1)
        return corrupt if makes_twins else Plan(corrupt)  # type: ignore[return-value, arg-type]
    only_weightings = all(model.hooks[hook].is_weighting for hook in hooks)
    choices = positions if only_weightings and positions else (*task.corruptions, *positions)
    if not choices:
        raise ProbeError(f"task {task.name!r} has no corruption; pass corrupt=, a function from episodes to twins")
    return choices[0]


def make_pairs(
    clean: Episodes, corruption: str | Twins | Plan, hooks: Sequence[str], seed: int = 0
) -> list[tuple[Pairs, list[str]]]:
    """The pairs of runs, each with the hook points that are patched between them.

    With both kinds of head displaced, putting one back would restore little. So `head-position` displaces, for a head's
    hook point, that kind of head alone; and for the others, each kind that `hooks` name, or both if they name neither.
    """
    if corruption not in POSITIONS:
        return [(_pair(clean, corruption, Stream.CORRUPTION.rng(seed)), list(hooks))]
    groups: dict[tuple[str, ...], list[str]] = {}
    for hook in hooks:
        heads = _heads_in([corruption]) or _heads_in([hook]) or _heads_in(hooks) or tuple(DISPLACEMENT)
        groups.setdefault(heads, []).append(hook)
    return [(_displace(clean, corruption, heads), group) for heads, group in groups.items()]


def _pair(clean: Episodes, corruption: str | Twins | Plan, rng: np.random.Generator) -> Pairs:
    if isinstance(corruption, Plan):
        return Pairs(corruption.name, clean, clean, corruption)
    if callable(corruption):
        name, twins = "custom", corruption(clean)
    elif corruption in clean.task.corruptions:
        name, twins = corruption, clean.task.corrupt(clean, corruption, rng)
    else:
        name, twins = corruption, clean.changed(**{corruption: other_sizes(clean, corruption, rng)})
    if not isinstance(twins, Episodes) or len(twins) != len(clean) or twins.task.name != clean.task.name:
        raise ProbeError(f"a corruption must give a twin for each of the {len(clean)} episodes, and not {twins!r:.80}")
    return Pairs(name, clean, twins)


def _heads_in(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(head for head in DISPLACEMENT if any(name.startswith(head) for name in names))


def _displace(clean: Episodes, corruption: str, heads: Sequence[str]) -> Pairs:
    # Where answers begin at once, as in a task of prediction, the memory first needs time to hold something.
    read_step = np.maximum(clean.scored.argmax(1), clean.valid.sum(1) // 4)
    steps = {head: {"read": read_step, "write": read_step // 2}[head] for head in heads}
    rolls = [Roll(WEIGHTINGS[head], DISPLACEMENT[head], step=step[:, None]) for head, step in steps.items()]
    return Pairs(corruption, clean, clean, Plan(rolls), steps)
