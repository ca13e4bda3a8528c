"""`show`: run one episode, and draw it or make a page to explore it."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice, product
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import ModelSet, SeedModel, Source, gather
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.summary import summary
from ntm_probe.engines.choice import run_tensors
from ntm_probe.engines.run import label as label_trace
from ntm_probe.engines.run import run
from ntm_probe.errors import ProbeError
from ntm_probe.figures.episode import plot_episode
from ntm_probe.figures.style import FORMATS, check_figure_path, save
from ntm_probe.interventions.heads import Without
from ntm_probe.interventions.plans import Interventions, named_plans
from ntm_probe.models.machine import Machine
from ntm_probe.models.mechanisms import check_mechanism
from ntm_probe.programs.program import Program
from ntm_probe.programs.results import Decompiled
from ntm_probe.recording.store import Recording, load
from ntm_probe.reports.explorer import explore, shown_hooks
from ntm_probe.reports.listings import Listing, no_program, program_listing
from ntm_probe.reports.page import Page
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.episodes import concatenate
lazy from ntm_probe.programs.decompile import take_census  # Slow to import, and a figure needs none of it.

MOST_SEARCHED_ROWS = 1024  # In a larger memory, the search for a program would keep a page waiting.
OTHERS = 63  # With the one that is shown, as many episodes as `evaluate` runs.


class Variant(NamedTuple):
    """One model on episodes of one size. Its `labels` say how it differs from the others."""

    labels: dict[str, Any]
    model: Machine
    sizes: dict[str, int]
    seed: int


def show(
    source: Source,
    task: Task | str | None = None,
    *,
    seed: int | None = None,
    at: At | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    without: str | Sequence[str] = (),
    interventions: Interventions | Mapping[str, Any] | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    episode: int = 0,
    program: bool | Program | str | PathLike[str] = True,
    crop: bool = True,
    interactive: bool = False,
    output: str | Path | None = None,
) -> Figure | Page:
    """One episode of one seed: as the paper's Figure 6, or as a page if `interactive` or if `output` ends in .html.

    By default it takes the first solved seed, at the largest training size. Each mechanism in `without` (or several
    joined by +) is shown beside the intact model. Several values in `vary` or in `at`, or `checkpoint="all"`, give a
    run for each, which a page puts on a slider. Another `episode` number gives other data.

    `interventions`, as `evaluate` takes them or {name: such}, are shown beside the intact model too.

    A page of one solved model shows its program, which takes some seconds to find; `program=False` leaves it out. Give
    a `Program` or its file to check and show that one instead.
    """
    if output is not None:
        output = check_figure_path(output, ["html"] if interactive else [*FORMATS, "html"])
        interactive = output.suffix.lower() == ".html"
    if not isinstance(episode, Integral) or episode < 0:
        raise ProbeError(f"episode must be a whole number from 0 up, not {episode!r}")
    if not interactive and not isinstance(program, bool):
        raise ProbeError("a program is shown only in the explorer; write to a file whose name ends in .html")
    choices = {key: list(dict.fromkeys(_listed(values))) for key, values in (vary or {}).items()}
    model_set = _gather_one(source, task, seed)
    plans = named_plans(interventions)
    sides = 1 + len(_listed(without)) + len(plans)
    limits.check_shown_runs(math.prod(map(len, choices.values())) * sides)  # Before a model is built for each.
    task, title, variants = _choose(model_set, seed, at, dict(set or {}), checkpoint, choices)
    removals = _read_removals(without, variants[0].model)
    changes = [*removals, *plans]
    if "intact" in plans:
        raise ProbeError("the run with no intervention is called 'intact', so give yours another name")
    limits.check_show(task, [(one.model, one.sizes) for one in variants for _ in range(sides)], interactive, crop)

    programs = _programs(model_set, variants, program) if interactive else {}
    traces: dict[str, xr.Dataset] = {}
    listings: dict[str, Listing] = {}
    stops: dict[str, list[str]] = {}
    for variant in variants:
        model, label = variant.model, _describe(variant.labels)
        shown = task.sample(1, seed=episode, **variant.sizes)
        keep = [hook for hook in shown_hooks(model, shown.steps) if interactive or hook != "memory"]
        intact = _join(label, "intact") if changes else label
        # For one episode, PyTorch has finished before the fused kernel would have loaded.
        own = {intact: run(model, shown, keep=keep, engine="torch")}
        for name, mechanisms in removals.items():
            own[_join(label, name)] = run(model, shown, [Without(mechanisms)], keep, engine="torch")
        for name, plan in plans.items():
            others = task.sample(OTHERS, seed=episode + 1, **variant.sizes)
            own[_join(label, name)] = _run_among(model, shown, others, partial(plan, variant.seed), keep)
        traces |= own
        stops |= _stops(label, intact, changes)
        if found := programs.get(model):
            is_listed = found.faithful or program is not True  # The user's own is listed even if it fails the check.
            for name, trace in own.items():
                listings[name] = no_program(found)
                if is_listed:
                    rows = len(model.initial_memory)
                    listings[name] = program_listing(found, shown, trace, rows, is_changed=name != intact)

    if not interactive:
        figure = plot_episode(traces, title=title, crop=crop)
        if output is not None:
            save(figure, output)
        return figure
    slider = _join(*variants[0].labels, "ablation" if len(changes) > 1 else "")
    page = explore(traces, slider=slider, stops=stops, listings=listings, title=title, crop=crop)
    if output is not None:
        page.save(output)
    return page


def _stops(label: str, intact: str, changes: list[str]) -> dict[str, list[str]]:
    """One variant's stops on the slider, with the runs that each shows: the intact one, beside each change."""
    if not changes:
        return {label: [intact]}
    return {_join(label, name) if len(changes) > 1 else label: [intact, _join(label, name)] for name in changes}


def _programs(
    model_set: ModelSet, variants: list[Variant], program: bool | Program | str | PathLike[str]
) -> dict[Machine, Decompiled]:
    """The given program's check on each model. With none given, a search is worth its time for one solved model."""
    models, task = list(dict.fromkeys(variant.model for variant in variants)), model_set.task
    is_solved = any(member.seed == variants[0].seed for member in model_set.evidence)
    is_worth_a_search = len(models) == 1 and is_solved and 0 < len(models[0].initial_memory) <= MOST_SEARCHED_ROWS
    if program is False or (program is True and not is_worth_a_search):
        return {}
    if not models[0].has_memory:
        raise ProbeError(f"{model_set.name} has no memory, so no program can be faithful to it")
    chosen = ModelSet(task, model_set.name, [SeedModel(variants[0].seed, model, None) for model in models])
    try:
        census = take_census(chosen, check=None if program is True else program)
    except ProbeError:
        if program is True:  # Its memory has no heads, or its episodes are too long: the page does without.
            return {}
        raise
    return dict(zip(models, census.seeds, strict=True))


def _run_among(
    model: Machine,
    shown: Episodes,
    others: Episodes,
    make: Callable[[Machine, Episodes], Any],
    keep: Collection[str] | None,
) -> xr.Dataset:
    """The trace of the one episode. It runs beside others, whose mean or value an intervention may take."""
    batch = concatenate([shown, others])
    traces = run_tensors(model, batch, make(model, batch), keep, engine="torch").traces
    return label_trace(model, shown, {name: trace[:1, : shown.steps].clone() for name, trace in traces.items()})


def _gather_one(source: Source, task: Task | str | None, seed: int | None) -> ModelSet:
    """Of a recording, it loads only the seed that will be shown."""
    if not isinstance(source, Recording | str | PathLike):
        return gather(source, task)
    recording = load(source)
    if seed is None:
        outcomes = summary(recording)
        seed = outcomes["seed"][outcomes["solved"].argmax()] if recording.settings.training else recording.seeds[0]
    return gather(recording, task, seeds=[seed] if seed in recording.seeds else None)


def _choose(
    model_set: ModelSet,
    seed: int | None,
    at: At | None,
    changes: dict[str, Any],
    checkpoint: int | str | None,
    choices: Mapping[str, list[Any]],
) -> tuple[Task, str, list[Variant]]:
    """The task, a title that holds all that the runs share, and the runs."""
    for key, values in choices.items():
        if key in changes or not values:
            raise ProbeError(f"{key} is both set and varied" if values else f"{key} has no values to vary over")
    member = (model_set.evidence or model_set.members)[0]
    if seed is not None:
        by_seed = {member.seed: member for member in model_set.members}
        if seed not in by_seed:
            raise ProbeError(f"{model_set.name} has no seed {seed}; choose from: {', '.join(map(str, by_seed))}")
        member = by_seed[seed]

    models = []
    for cell in product(*choices.values()):
        changed = changes | dict(zip(choices, cell, strict=True))
        one_seed = model_set.recording or {member.seed: member.model}
        chosen = gather(one_seed, model_set.task, set=changed, checkpoint=checkpoint, seeds=[member.seed]).members
        models += [
            (changed | ({} if checkpoint is None else {"checkpoint": one.sequences}), one.model) for one in chosen
        ]
    combinations = product(models, size_combinations(model_set.task, at))
    variants = [Variant(sizes | labels, model, sizes, member.seed) for (labels, model), sizes in combinations]

    first = variants[0].labels
    varied = [key for key in first if any(one.labels[key] != first[key] for one in variants)]
    shared = {key: value for key, value in first.items() if key not in varied}
    variants = [one._replace(labels={key: one.labels[key] for key in varied}) for one in variants]
    who = (
        f"{model_set.name} on {model_set.task.name}, seed {member.seed}" if model_set.recording else model_set.task.name
    )
    if not member.is_evidence:
        who += " (not solved)"
    return model_set.task, _join(who, _describe(shared)), variants


def _read_removals(without: str | Sequence[str], model: Machine) -> dict[str, list[str]]:
    """The mechanisms of each ablation, by the name of its run."""
    groups = [[check_mechanism(name, model.mechanisms) for name in item.split("+")] for item in _listed(without)]
    return {"without " + " and ".join(group): group for group in groups}


def _listed(values: Any) -> list[Any]:
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(islice(values, 100_000)) if is_many else [values]  # A range may be endless.


def _describe(labels: Mapping[str, Any]) -> str:
    return _join(*(f"{v:,} sequences" if key == "checkpoint" else f"{key} {v}" for key, v in labels.items()))


def _join(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
