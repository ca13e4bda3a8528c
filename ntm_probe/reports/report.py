"""`report`: every analysis of some recordings, as one HTML file."""

import shlex
from collections.abc import Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ntm_probe.analysis.comparison_scores import find_baseline
from ntm_probe.analysis.model_sets import ModelSet, Sources, gather_all
from ntm_probe.analysis.scores import spell
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.errors import ProbeError, choose
from ntm_probe.figures.style import check_figure_path
from ntm_probe.interventions.plans import Interventions, named_plans
from ntm_probe.recording.store import as_list, is_stored, load_all
from ntm_probe.registry import is_built_in
from ntm_probe.reports.abstract import abstract
from ntm_probe.reports.methods import methods_section
from ntm_probe.reports.naming import as_cells
from ntm_probe.reports.page import Page, render
from ntm_probe.reports.results import run_analyses, try_plans
from ntm_probe.reports.sections import task_section
from ntm_probe.tasks import Task
from ntm_probe.wording import briefly, counted

PROGRAMS = 10  # Seeds to decompile in each recording. Each takes some seconds.


def report(
    sources: Sources,
    output: str | Path | None = None,
    *,
    task: Task | str | None = None,
    baseline: Any = None,
    at: At | None = None,
    episodes: int | None = None,
    interventions: Interventions | Mapping[str, Any] | None = None,
    programs: int = PROGRAMS,
    solved_below: float | None = None,
    title: str | None = None,
    device: str = "auto",
) -> Page:
    """The report on some recordings, or folders of them, with a section for each task. It is saved to `output`.

    Models in memory, or {name: models}, are given with their `task`.
    `baseline` is a recording's name or folder, or KEY=VALUE in a grid. It and each size in `at` apply to the tasks
    that have them. `episodes` replaces each analysis's own number. `interventions`, as `ablate` takes them, get a
    section of their own. The first `programs` solved seeds of each recording are decompiled.
    """
    if not isinstance(output, str | PathLike | None):
        raise ProbeError("the second argument is the file to write; put recordings in a list, and give a task as task=")
    output = None if output is None else check_figure_path(output, ["html"])
    if not isinstance(programs, Integral) or isinstance(programs, bool) or programs < 0:
        raise ProbeError(f"programs is how many seeds of each recording to decompile, from 0 up, not {programs!r}")
    plans = named_plans(interventions)
    by_task = _gather_by_task(as_list(sources), task, solved_below=solved_below, device=device)
    sizes = _sizes_by_task(at or {}, [group[0].task for group in by_task.values()])
    named = {name: as_cells(group) for name, group in by_task.items()}
    baselines = {} if baseline is None else _baseline_by_task(baseline, by_task, named)
    model_sets = [one for group in named.values() for one in group]

    options: dict[str, Any] = {
        "episodes": episodes,
        "programs": programs,
        "solved_below": solved_below,
        "device": device,
    }
    tried = try_plans(model_sets, plans, sizes, episodes)
    all_results = [
        run_analyses(named[name], tried, baseline=baselines.get(name), at=sizes[name], **options) for name in by_task
    ]
    command = _command(model_sets, at or {}, list(plans), baseline=baseline, title=title, **options, output=output)
    title = title or f"What was learned on {briefly(list(by_task), f'{len(by_task)} tasks')}"
    kinds = counted(len(model_sets), "recording" if command else "model")
    seeds = counted(sum(len(one.members) for one in model_sets), "seed")
    html = render(
        "report/page.html",
        title=title,
        subtitle=f"{kinds}, {seeds}",
        abstract=abstract(all_results),
        parts=[*map(task_section, all_results), methods_section(all_results, command)],
    )
    page = Page(title, html)
    if output is not None:
        page.save(output)
    return page


def _gather_by_task(sources: list[Any], task: Task | str | None, **options: Any) -> dict[str, list[ModelSet]]:
    if not all(map(is_stored, sources)):
        model_sets = gather_all(sources, task, **options)
        return {model_sets[0].task.name: model_sets}
    groups: dict[str, list[Any]] = {}
    for recording in load_all(sources):
        groups.setdefault(recording.task.name, []).append(recording)
    return {name: gather_all(group, task, **options) for name, group in groups.items()}


def _sizes_by_task(at: At, tasks: list[Task]) -> dict[str, At]:
    if not isinstance(at, Mapping):
        raise ProbeError(f"at must be a dictionary of sizes, such as {tasks[0].largest_sizes}, not {at!r}")
    known = [name for task in tasks for name in task.training_sizes]
    named = {choose("size", name, known): values for name, values in at.items()}
    sizes: dict[str, At] = {task.name: {k: v for k, v in named.items() if k in task.training_sizes} for task in tasks}
    for task in tasks:
        size_combinations(task, sizes[task.name])  # Refuses a bad size before any work.
    return sizes


def _baseline_by_task(
    wanted: Any, model_sets: dict[str, list[ModelSet]], named: dict[str, list[ModelSet]]
) -> dict[str, str]:
    """It is asked for by a recording's own name, and given by the name that it has in the report."""
    found, refusals = {}, []
    for task, group in model_sets.items():
        try:
            name = find_baseline(wanted, group)
            found[task] = {old.name: new.name for old, new in zip(group, named[task], strict=True)}.get(name, name)
        except ProbeError as refusal:
            refusals.append(f"in {task}, {refusal}" if len(model_sets) > 1 else str(refusal))
    if not found:
        raise ProbeError("; ".join(refusals))
    return found


def _command(model_sets: list[ModelSet], at: At, plans: list[str], **options: Any) -> str | None:
    """It names each recording, since a folder of them may gain more. No command can name models in memory."""
    recordings = [one.recording for one in model_sets if one.recording]
    if len(recordings) < len(model_sets):
        return None
    words = ["ntm_probe", "report", *(str(recording.path) for recording in recordings)]
    parts = [part for one in model_sets for part in (one.task, one.model.controller, one.model.memory)]
    if plans or not all(map(is_built_in, parts)):
        words += ["--import", "YOUR_FILE.py"]
    for name in plans:
        words += ["--intervene", name if name.isidentifier() else "ITS_NAME"]
    for name, values in at.items():
        words += ["--at", f"{name}={','.join(map(str, np.ravel(values)))}"]  # type: ignore[arg-type]
    for name, value in options.items():
        if value is not None and (name, value) not in [("device", "auto"), ("programs", PROGRAMS)]:
            typed = spell(value) if isinstance(value, Mapping) else str(getattr(value, "path", value))
            words += [f"--{name.replace('_', '-')}", typed]
    return shlex.join(words)
