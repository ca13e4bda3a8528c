"""`ablate`: what it costs a trained model to lose each mechanism.

This shows what a model relies on, not what the task needs: a model trained without the mechanism may find another way.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import ModelSet, SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.results import Result
from ntm_probe.analysis.scores import (
    METRIC,
    Sizes,
    batches,
    capacity_notes,
    has_answers,
    median_seed,
    one_batch,
    score_episodes,
    score_plan,
    spell,
)
from ntm_probe.analysis.sizes import At, far_sizes, size_combinations
from ntm_probe.errors import ProbeError, as_names
from ntm_probe.interventions.plans import Interventions, Plan, named_plans
from ntm_probe.models.machine import Machine
from ntm_probe.models.mechanisms import check_mechanism, is_partial, removal_of
from ntm_probe.models.metrics import Metric, metric_name
from ntm_probe.tasks import Task

WRONG = ["wrong_effect", "wrong_low", "wrong_high", "wrong_p"]  # The test on the share of wrong bits.


@dataclass(frozen=True, eq=False)
class Ablations(Result):
    made_by = "ablate"

    name: str
    task: str
    sizes: list[str]  # The columns that hold the task's sizes.
    episodes: int
    per_seed: pd.DataFrame
    metric: str  # The name of the user's metric, if that stands in place of the cost.
    has_interventions: bool  # Some of the ablations are the user's own.


class Runs(NamedTuple):
    """One model's scores, each [run, episode], with the intact run first."""

    cost: np.ndarray  # or the user's metric
    wrong_share: np.ndarray


def ablate(
    source: Source,
    mechanisms: str | Iterable[str] | Mapping[str, Any] | Interventions | None = None,
    task: Task | str | None = None,
    *,
    at: At | None = None,
    episodes: int = 64,
    per_seed: bool = False,
    metric: Metric | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each mechanism at each size. `shift+sharpen` removes two at once, and by default each is tried.

    `wrong_effect` is the median, over solved seeds, of each seed's added share of wrong bits, on the episodes that the
    intact model ran. `wrong_low` and `wrong_high` are its 95% interval, and `wrong_p` is Holm-corrected over the
    mechanisms at that size. `effect`, `low`, `high` and `p` say the same of the added cost. They come second, since a
    seed that slips once is sure and wrong, and then gains by guessing; on a task of prediction they stand alone.
    `per_seed` gives each seed's own row instead; those rows are also in `attrs["per_seed"]`.

    In place of the names, give interventions in any form that `evaluate` takes, or {name: a mechanism or such
    interventions}. `metric(episodes, logits)` gives a number for each episode, and takes the place of the cost.
    """
    model_set = gather(source, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    plans, has_interventions = _plans(mechanisms, model_set.model)
    ablations, label = list(plans), "" if metric is None else metric_name(metric)
    all_sizes = size_combinations(model_set.task, at) + ([] if at else far_sizes(model_set.task))
    room = limits.check_scores([model_set], len(model_set.members) * (1 + len(ablations)), episodes)
    if is_own := has_interventions or metric is not None:
        room = limits.check_plans(model_set, all_sizes, episodes, metric)

    def measure(job: tuple[SeedModel, Sizes]) -> Runs:
        (member, sizes), task, each = job, model_set.task, [Plan(None), *plans.values()]
        if is_own:
            batch = one_batch(task, episodes, sizes)
            runs = [score_plan(member, batch, plan, metric) for plan in each]
        else:
            runs = [score_episodes(member.model, task, episodes, sizes, plan.given) for plan in each]
        measures = METRIC if label else task.score, "wrong_share"
        return Runs(*(np.array([run[name] for run in runs]) for name in measures))

    rows, seed_rows, notes = [], [], capacity_notes([model_set], all_sizes)
    for sizes in all_sizes:
        measured = parallel_map(measure, [(member, sizes) for member in model_set.members], room)
        by_member = dict(zip(model_set.members, measured, strict=True))
        notes += [] if label else _worse_than_guessing(model_set.task, sizes, by_member)
        seed_rows += _seed_rows(ablations, sizes, by_member)
        for sequences, members in model_set.stages.items():
            labels = sizes if sequences is None else sizes | {"sequences": sequences}
            rows += _effect_rows(ablations, labels, {member: by_member[member] for member in members})

    seeds, effects = pd.DataFrame(seed_rows), pd.DataFrame(rows).drop(columns="note")
    if not has_answers(model_set.task):
        seeds, effects = seeds.drop(columns="wrong_effect"), effects.drop(columns=WRONG)
    if not per_seed:
        notes += _notes(model_set, rows, len(ablations), label)
    table = seeds if per_seed else effects
    facts = model_set.name, model_set.task.name, list(all_sizes[0]), episodes, seeds, label, has_interventions
    return Ablations(table, notes, *facts).to_frame()


def _plans(given: Any, model: Machine) -> tuple[dict[str, Plan], bool]:
    """Each ablation's interventions by its name, and whether any is more than the removal of mechanisms."""
    given = list(given) if isinstance(given, Iterator) else given
    if given is None or _is_names(given):
        given = {name: name for name in _ablations(given, model)}
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        return named_plans(given), True
    removals = {name: _ablations(own, model)[0] for name, own in given.items() if isinstance(own, str)}
    return named_plans({**given, **removals}), len(removals) < len(given)


def _is_names(given: Any) -> bool:
    """Whether it is meant as mechanisms. So is all that cannot be interventions, and it is refused as such."""
    if isinstance(given, Mapping):
        return not given
    listed = given if isinstance(given, Iterable) else [given]
    return not any(hasattr(one, "edits") or callable(one) for one in listed)


def _ablations(mechanisms: Any, model: Machine) -> list[str]:
    """The checked names. One that would undo what the model was trained without is refused, or by default left out."""
    names = [] if mechanisms is None else as_names(mechanisms, "mechanisms")
    if not names:
        held = removal_of(model.without, model.removals)
        names = [
            name
            for name in model.mechanisms
            if not is_partial(name)
            and all(held.get(hook, value) == value for hook, value in model.removals[name].items())
        ]
    if not names:
        raise ProbeError("this model has no mechanism left to remove")
    checked = [[check_mechanism(part, model.mechanisms) for part in name.split("+")] for name in names]
    for parts in checked:
        removal_of([*model.without, *parts], model.removals)
    return list(dict.fromkeys("+".join(parts) for parts in checked))


def _seed_rows(ablations: Sequence[str], sizes: Sizes, runs: Mapping[SeedModel, Runs]) -> list[dict[str, Any]]:
    return [
        {"ablation": name, **sizes, **member.labels, "solved": member.solved, "counted": member.is_evidence}
        | {"wrong_effect": (wrong_share[run] - wrong_share[0]).mean()}
        | {"effect": (cost[run] - cost[0]).mean(), "intact": cost[0].mean(), "wrong_share": wrong_share[run].mean()}
        for run, name in enumerate(ablations, 1)
        for member, (cost, wrong_share) in runs.items()
    ]


def _effect_rows(ablations: Sequence[str], labels: Sizes, runs: Mapping[SeedModel, Runs]) -> list[dict[str, Any]]:
    cost, wrong_share = np.array(list(runs.values())).transpose(1, 2, 0, 3)  # Each [run, seed, episode].
    counted = np.array([member.is_evidence for member in runs])
    tests = zip(ablations, _family(cost[:, counted]), _family(wrong_share[:, counted]), strict=True)
    return [
        {"ablation": name, **labels}
        | {column: getattr(on_wrong, column.removeprefix("wrong_")) for column in WRONG}
        | asdict(on_cost)
        | {"intact": median_seed(cost[0, counted]), "wrong_share": median_seed(wrong_share[run, counted])}
        | {"unsolved": int((~counted).sum()), "unsolved_effect": median_seed((cost[run] - cost[0])[~counted])}
        for run, (name, on_cost, on_wrong) in enumerate(tests, 1)
    ]


def _family(scores: np.ndarray) -> list[statistics.Estimate]:
    """Each ablated run of [run, seed, episode] against the intact one, with p corrected over them all."""
    estimates = [statistics.paired(ablated - scores[0]) for ablated in scores[1:]]
    corrected = statistics.holm([estimate.p for estimate in estimates])
    return [replace(estimate, p=p) for estimate, p in zip(estimates, corrected, strict=True)]


def _worse_than_guessing(task: Task, sizes: Sizes, runs: Mapping[SeedModel, Runs]) -> list[str]:
    """A model that slips is wrong with confidence, and so can gain from an ablation that leaves it guessing."""
    bits = next(batches(task, 64, sizes)).scored.sum(1).mean() * task.outputs  # What guessing costs.
    seeds = dict.fromkeys(str(one.seed) for one, own in runs.items() if one.solved and own.cost[0].mean() > bits)
    if not seeds:
        return []
    who = f"seed {', '.join(seeds)} is" if len(seeds) == 1 else f"seeds {', '.join(seeds)} are"
    sentence = f"At {spell(sizes)}, {who} sure and wrong even when intact, so mere guessing lowers the cost"
    return [f"{sentence}: go by wrong_effect and wrong_p." if has_answers(task) else f"{sentence}."]


def _notes(model_set: ModelSet, rows: list[dict[str, Any]], tests: int, metric: str) -> list[str]:
    counted = len({member.seed for member in model_set.evidence})
    apart = [str(member.seed) for member in model_set.members if not member.is_evidence]
    if not counted:
        return ["No seed solved the task, so no effect is estimated. unsolved_effect is the median over the seeds."]
    family = f"; each p is Holm-corrected over the {tests} ablations at each size" if tests > 1 else ""
    effect = f"change in {metric}" if metric else "added cost, in bits per sequence"
    measures = f"effect is the median seed's {effect}"
    if has_answers(model_set.task):
        measures = f"wrong_effect is the median seed's added share of wrong bits, and effect its {effect}"
    notes = [f"{measures}{family}."]
    if apart:
        notes.append(
            f"{len(apart)} of {len(model_set.members)} seeds never solved the task ({', '.join(apart)}): "
            "they are counted in unsolved, and their median is unsolved_effect."
        )
    if "sequences" in rows[0]:
        notes.append("Each row takes every seed's latest snapshot at that point in training, solved or not.")
    if too_few := statistics.too_few_seeds(counted, tests=tests):
        return [*notes, too_few]
    remarks: dict[str, dict[str, None]] = {}
    for row in rows:
        remarks.setdefault(row["note"], {})[row["ablation"]] = None
    return notes + [f"{', '.join(names)}: {remark}" for remark, names in remarks.items() if remark]
