"""The limits of an analysis, so that too large a request is refused before any model runs.

Every estimate of memory starts from a model's shapes. A check returns how many threads the free memory has room for.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from ntm_probe import resources
from ntm_probe.analysis.model_sets import ModelSet
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.errors import ProbeError
from ntm_probe.models.machine import Machine
from ntm_probe.models.metrics import Metric, hooks_needed
from ntm_probe.tasks import Task

MAX_EPISODES = 1_000_000
MAX_ROWS = 10_000_000  # In a table.
MAX_SHOWN_RUNS = 64
MAX_PAGE_VALUES = 100_000_000  # A browser holds them all, at four bytes each.

BATCH_EPISODES, BATCH_STEPS, BATCH_STATE = 256, 250_000, 4_000_000  # Scored at once. The last two are sums over them.
COPIES = 3  # Of a run: as the engine leaves it, with its labels, and what is worked out from it.
SCORE_BYTES = 100  # One episode's scores in one run.
FEWER = "ask for fewer episodes, smaller sizes or fewer checkpoints"


def check_episodes(count: Any) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise ProbeError(f"the number of episodes must be a whole number from 1 up, not {count!r}")
    if int(count) > MAX_EPISODES:
        raise ProbeError(f"an analysis takes up to {MAX_EPISODES:,} episodes, not {count:,}")
    return int(count)


def check_runs(
    model: Machine, episodes: int, steps: int, keep: Iterable[str] = (), kept: float = 0, copies: int = COPIES
) -> int:
    """For an analysis whose threads each hold a run that traces `keep`, beside `kept` bytes of results."""
    working = copies * model.footprint.run_bytes(check_episodes(episodes), steps, keep)
    resources.check_memory(kept + working, "this analysis", FEWER)
    return max(int((resources.free_memory() - kept) / working), 1)


def check_scores(model_sets: Sequence[ModelSet], runs: int, episodes: int) -> int:
    """For an analysis that scores models in batches, and keeps every episode's scores from that many runs in all."""
    model = max((one.model for one in model_sets), key=lambda model: model.initial_memory.numel())
    kept, at_once = runs * check_episodes(episodes) * SCORE_BYTES, min(BATCH_EPISODES, most_at_once(model))
    return check_runs(model, at_once, BATCH_STEPS // at_once, kept=kept)


def check_plans(
    model_set: ModelSet, all_sizes: Iterable[Mapping[str, int]], episodes: int, metric: Metric | None
) -> int:
    """For an analysis under a user's interventions or metric, which runs all its episodes at once."""
    keep = [] if metric is None else hooks_needed(metric, model_set.model.hooks)
    return check_runs(model_set.model, episodes, most_steps(model_set.task, all_sizes), keep)


def most_at_once(model: Machine) -> int:
    """How many episodes' states fit in a batch."""
    return max(BATCH_STATE // max(model.footprint.numbers(model.hooks.state), 1), 1)


def check_traces(model_set: ModelSet, at: At | None, episodes: int) -> int:
    """For an analysis that holds one model's whole trace at one size."""
    steps = most_steps(model_set.task, size_combinations(model_set.task, at))
    return check_runs(model_set.model, episodes, steps, model_set.model.hooks.traced)


def most_steps(task: Task, all_sizes: Iterable[Mapping[str, int]]) -> int:
    return max(map(task.most_steps, all_sizes))


def check_shown_runs(runs: int) -> None:
    if runs > MAX_SHOWN_RUNS:
        raise ProbeError(f"that makes {runs:,} runs, and at most {MAX_SHOWN_RUNS} can be shown together")


def check_show(task: Task, runs: Sequence[tuple[Machine, Mapping[str, int]]], is_page: bool, crop: bool) -> None:
    """For one episode of each model at its sizes, all of which are held at once."""
    check_shown_runs(len(runs))
    needed, values = 0, 0.0
    for model, sizes in runs:
        steps, keep = task.most_steps(sizes), model.hooks if is_page else model.hooks.traced
        needed += COPIES * model.footprint.run_bytes(1, steps, keep)
        if is_page and model.has_memory:
            share = min(task.rows_needed(sizes) / len(model.initial_memory), 1) if crop else 1
            values += steps * share * model.footprint.numbers(["memory", *model.heads.values()])
    check_page(int(values))
    resources.check_memory(needed, "this picture", "show smaller sizes or fewer runs")


def check_page(values: int) -> None:
    if values > MAX_PAGE_VALUES:
        raise ProbeError(f"a page holds {MAX_PAGE_VALUES:,} values, and this has {values:,}; show fewer steps or runs")
