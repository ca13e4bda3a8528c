"""What each analysis will need, worked out from sizes alone, so that too large a request is refused before any work.

Nothing here imports PyTorch, so a command can refuse before it pays for that. The estimates are rough, and their
factors come from measuring each analysis. A check returns the number of threads that the free memory allows.
"""

from __future__ import annotations

import logging
import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from ntm_probe import resources
from ntm_probe.analysis.sizes import At, far_sizes, size_combinations, steps_at
from ntm_probe.errors import ProbeError
from ntm_probe.models.footprint import FLOAT, Footprint
from ntm_probe.models.memory import NoMemory
from ntm_probe.tasks import Task
from ntm_probe.training.settings import normal_key

if TYPE_CHECKING:
    from ntm_probe.recording.store import Recording

MAX_EPISODES = 1_000_000
MAX_CORE_HOURS = 24
MAX_ROWS = 10_000_000  # In a table.
MAX_SHOWN_RUNS = 64
MAX_PAGE_VALUES = 100_000_000  # A browser holds them all, at four bytes each.

SNAPSHOT_EPISODES = 8  # A report has many snapshots, and their figure shows a trend, not a verdict.
LONG_SECONDS = 600  # Longer work is announced.
BATCH_EPISODES, BATCH_MEMORY_CELLS = 256, 4_000_000  # Scored at once; the cells are summed over the episodes.
BATCH_BYTES = 150e6  # A thread's batch of episodes, and their scores or their figure.
ROW_BYTES, SCORE_BYTES = 2000, 100  # A row, while its table is printed; one episode's scores in one run.
FEWER = "ask for fewer episodes, smaller sizes or fewer checkpoints"


class Bulk(NamedTuple):
    """The sizes of a model that the estimates take."""

    footprint: Footprint
    locations: int

    def size(self, dim: str) -> int:
        return self.locations if dim == "location" else len(self.footprint.hooks.axes.get(dim, ()))

    def numbers(self, names: Iterable[str]) -> int:
        return sum(
            math.prod(map(self.size, self.footprint.hooks[name].dims)) for name in names if name in self.footprint.hooks
        )

    def traced(self, with_memory: bool = False) -> int:
        return self.numbers(self.footprint.hooks.traced) + (self.cells if with_memory else 0)

    heads = property(lambda self: self.size("read_head") + self.size("write_head"))
    columns = property(lambda self: self.size("column"))
    cells = property(lambda self: self.numbers(["memory"]))
    state = property(lambda self: self.numbers(self.footprint.hooks.state))
    bytes = property(lambda self: 50e3 + FLOAT * (self.footprint.parameters + self.cells))
    running = property(lambda self: 2 * self.bytes + 24 * FLOAT * self.traced(with_memory=True))
    step_seconds = property(lambda self: 1e-6 + 2e-11 * self.footprint.parameters + 2.9e-10 * self.heads * self.cells)

    @classmethod
    def of(cls, footprint: Footprint) -> Bulk:
        return cls(footprint, len(footprint.hooks.axes["location"]))


class Crowd(NamedTuple):
    """The models of one recording, as far as their cost goes."""

    task: Task
    models: int
    footprint: Bulk
    is_loaded: bool = False

    def steps(self, all_sizes: Iterable[Mapping[str, int]]) -> int:
        return sum(steps_at(self.task, **sizes) for sizes in all_sizes)

    def changed(self, settings: Mapping[str, Any]) -> Crowd:
        """Of all that can be set without retraining, only `locations` changes the cost."""
        for key, value in settings.items():
            if normal_key(key) == "locations" and self.footprint.heads:
                locations = NoMemory.of({key: value}).locations
                return self._replace(footprint=self.footprint._replace(locations=locations))
        return self


class Need(NamedTuple):
    seconds: float  # On one core.
    working: float = 0  # Bytes that a thread holds while it works on one model,
    kept: float = 0  # and bytes of results.


class ClaimCost(NamedTuple):
    """What the claims about a task take for each episode."""

    episodes: int  # By default.
    steps: int  # Over all their runs.
    copies: int  # The most that are held of the memory, each with eight steps of the heads' weightings.


MOST_CLAIM_STEPS_HELD = 3500  # For each episode. Runs follow one another, so not all their steps are held at once.
CLAIM_COSTS = {
    "copy": ClaimCost(32, 11000, 45),
    "repeat-copy": ClaimCost(60, 1900, 25),
    "recall": ClaimCost(64, 3200, 45),
    "ngrams": ClaimCost(32, 5200, 120),
    "sort": ClaimCost(96, 700, 30),
}


def crowd_of(
    recording: Recording,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    seeds: int | None = None,
) -> Crowd:
    """A recording's models, before any is loaded. `seeds` is how many are wanted, if not all."""
    snapshots = recording.manifest.checkpoints if str(checkpoint).strip().lower() == "all" else 1
    models = (seeds or len(recording.seeds)) * max(snapshots, 1)
    return Crowd(recording.task, models, Bulk.of(recording.settings.footprint)).changed(set or {})


def check_loading(crowd: Crowd) -> None:
    what, needed = f"loading {crowd.models:,} such models", crowd.models * crowd.footprint.bytes
    resources.check_memory(needed, what, "ask for fewer locations or checkpoints")


def check_evaluate(crowds: Sequence[Crowd], at: At | None, episodes: int) -> int:
    return _check("this evaluation", crowds, [_evaluation(crowd, at, episodes) for crowd in crowds])


def check_ablate(crowd: Crowd, mechanisms: Collection[str] | None, at: At | None, episodes: int) -> int:
    return _check("this ablation", [crowd], [_ablation(crowd, mechanisms, at, episodes)])


def check_compare(crowds: Sequence[Crowd], at: At | None, episodes: int) -> int:
    return _check("this comparison", crowds, [_scoring(crowd, _with_usual(crowd, at), episodes) for crowd in crowds])


def check_test(crowd: Crowd, episodes: int | None) -> int:
    return _check("this test", [crowd], [_claims(crowd, episodes)])


def check_report(recordings: Sequence[Recording], at: At | None, episodes: int | None) -> int:
    crowds = [crowd_of(recording) for recording in recordings]
    snapshots = [crowd_of(recording, checkpoint="all") for recording in recordings if recording.manifest.checkpoints]
    needs = [_claims(crowd, SNAPSHOT_EPISODES) for crowd in snapshots]
    for crowd in crowds:
        own = {name: values for name, values in (at or {}).items() if normal_key(name) in crowd.task.training_sizes}
        needs += [_evaluation(crowd, own, episodes or 64), _ablation(crowd, None, own, episodes or 64)]
        needs += [_claims(crowd, episodes), _showing(crowd, crowd.steps([crowd.task.largest_sizes]), True)]
    return _check("this report", [*crowds, *snapshots], needs)


def check_traces(crowd: Crowd, at: At | None, episodes: int) -> int:
    """For an analysis that holds one model's whole trace at one size."""
    steps = [_count(episodes) * crowd.steps([sizes]) for sizes in size_combinations(crowd.task, at)]
    working = FLOAT * (3 * max(steps) * crowd.footprint.traced() + 2 * episodes * crowd.footprint.state)
    return _check("this analysis", [crowd], [Need(crowd.models * sum(steps) * crowd.footprint.step_seconds, working)])


def check_patch(crowd: Crowd, hooks: Collection[str], at: At | None, episodes: int, step: Any, by: str | None) -> int:
    footprint, task, rows, runs = crowd.footprint, crowd.task, 0, 0.0
    points = footprint.footprint.hooks
    named = {
        hook for name in map(normal_key, hooks) for hook in (points.state if name == "state" else [name])
    } & points.keys()
    axes = {"head": footprint.heads // 2, "location": footprint.locations, "column": footprint.columns}
    axes |= {"unit": footprint.size("unit"), "channel": task.inputs}
    by = normal_key(by or "none")
    parts = sum(axes[by] if by in axes and any(dim.endswith(by) for dim in points[hook].dims) else 1 for hook in named)
    lengths = [steps_at(task, **sizes) for sizes in size_combinations(task, at)]
    for length in lengths:
        cells = 2 * crowd.models * parts * _steps_chosen(step, length)  # Each is run in both directions.
        rows += cells
        runs += _count(episodes) * (cells / 2 + 4 * crowd.models) * length  # A patched run starts at its own step.
    advice = "ask for fewer steps, hook points or episodes, or smaller sizes"
    if rows > MAX_ROWS:
        raise ProbeError(f"this sweep has {rows:,} rows, and the limit is {MAX_ROWS:,}; {advice}")
    pair = 2 * FLOAT * episodes * (task.inputs + task.outputs)
    working = 20 * FLOAT * episodes * footprint.state + 4 * pair * max(lengths)
    need = Need(runs * footprint.step_seconds, working, rows * ROW_BYTES + 2 * pair * sum(lengths))
    return _check("this sweep", [crowd], [need], advice)


def check_show(
    crowd: Crowd, at: At | None, vary: Mapping[str, Sequence[Any]], removals: int, is_page: bool, crop: bool
) -> int:
    """`crowd` is one seed, or its snapshots."""
    all_sizes, variants = size_combinations(crowd.task, at), crowd.models * math.prod(map(len, vary.values()))
    variants *= 1 + removals
    if (runs := variants * len(all_sizes)) > MAX_SHOWN_RUNS:
        raise ProbeError(f"that makes {runs:,} runs, and at most {MAX_SHOWN_RUNS} can be shown together")
    varied = [crowd.changed({key: value}) for key in vary if normal_key(key) == "locations" for value in vary[key]]
    crowd = max(varied or [crowd], key=lambda one: one.footprint.locations)
    steps, footprint = variants * crowd.steps(all_sizes), crowd.footprint
    if is_page:
        used = min(min(map(crowd.task.rows_needed, all_sizes)), footprint.locations) if crop else footprint.locations
        check_page(steps * used * (footprint.columns + 4 * footprint.heads))
    advice = "show smaller sizes or fewer runs"
    return _check(
        "this picture", [crowd._replace(models=variants, is_loaded=False)], [_showing(crowd, steps, is_page)], advice
    )


def check_page(values: int) -> None:
    if values > MAX_PAGE_VALUES:
        raise ProbeError(f"a page holds {MAX_PAGE_VALUES:,} values, and this has {values:,}; show fewer steps or runs")


def _evaluation(crowd: Crowd, at: At | None, episodes: int) -> Need:
    all_sizes = size_combinations(crowd.task, at or crowd.task.test_sizes)
    need = _scoring(crowd, all_sizes, episodes)  # But only the means are kept.
    return Need(need.seconds, need.working + episodes * SCORE_BYTES, crowd.models * len(all_sizes) * ROW_BYTES)


def _ablation(crowd: Crowd, mechanisms: Collection[str] | None, at: At | None, episodes: int) -> Need:
    runs, all_sizes = 1 + (len(mechanisms or ()) or 8), _with_usual(crowd, at)[bool(at) :]
    need = _scoring(crowd, all_sizes, episodes)  # One size's scores are kept at a time.
    return Need(runs * need.seconds, need.working, runs * need.kept / len(all_sizes))


def _with_usual(crowd: Crowd, at: At | None) -> list[dict[str, int]]:
    return [crowd.task.largest_sizes, *(size_combinations(crowd.task, at) if at else far_sizes(crowd.task))]


def _scoring(crowd: Crowd, all_sizes: Sequence[Mapping[str, int]], episodes: int) -> Need:
    runs = crowd.models * _count(episodes)
    seconds = runs * crowd.steps(all_sizes) * crowd.footprint.step_seconds
    at_once = min(episodes, BATCH_EPISODES, BATCH_MEMORY_CELLS // max(crowd.footprint.cells, 1) + 1)
    return Need(seconds, 3 * FLOAT * at_once * crowd.footprint.state, runs * len(all_sizes) * SCORE_BYTES)


def _claims(crowd: Crowd, episodes: int | None) -> Need:
    cost = CLAIM_COSTS.get(crowd.task.name, ClaimCost(1, 0, 0))
    episodes = cost.episodes if episodes is None else _count(episodes)
    footprint = crowd.footprint
    held_steps = min(cost.steps, MOST_CLAIM_STEPS_HELD)
    each = 500 * held_steps + FLOAT * cost.copies * footprint.locations * (footprint.columns + 8 * footprint.heads)
    return Need(crowd.models * episodes * cost.steps * footprint.step_seconds, episodes * each)


def _showing(crowd: Crowd, steps: int, with_memory: bool) -> Need:
    return Need(steps * crowd.footprint.step_seconds, kept=7 * FLOAT * steps * crowd.footprint.traced(with_memory))


def _steps_chosen(step: Any, length: int) -> int:
    if step is None or isinstance(step, slice):
        return len(range(length)[step or slice(None)])
    return min(operator.length_hint(step, 1), length)


def _count(episodes: Any) -> int:
    if not isinstance(episodes, Integral) or episodes < 1:
        raise ProbeError(f"the number of episodes must be a whole number from 1 up, not {episodes!r}")
    if int(episodes) > MAX_EPISODES:
        raise ProbeError(f"an analysis takes up to {MAX_EPISODES:,} episodes, not {episodes:,}")
    return int(episodes)


def _check(what: str, crowds: Sequence[Crowd], needs: Sequence[Need], advice: str = FEWER) -> int:
    seconds = sum(need.seconds for need in needs)
    forecast = f"{what} takes about {resources.in_seconds(seconds)} on one core"
    if seconds > 3600 * MAX_CORE_HOURS:
        raise ProbeError(f"{forecast}, and the limit is {MAX_CORE_HOURS} h; {advice}")
    kept = sum(need.kept for need in needs) + sum(c.models * c.footprint.bytes for c in crowds if not c.is_loaded)
    working = BATCH_BYTES + max(need.working for need in needs) + max(crowd.footprint.running for crowd in crowds)
    resources.check_memory(kept + working, what, advice)
    if seconds > LONG_SECONDS and all(crowd.is_loaded for crowd in crowds):  # So it is said once, as the work begins.
        logging.getLogger("ntm_probe").warning("%s", forecast)
    return max(math.floor((resources.free_memory() - kept) / working), 1)
