"""`report`: every analysis of some recordings, as one HTML file."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ntm_probe.analysis import limits
from ntm_probe.analysis.cohorts import gather_all, settings_that_differ
from ntm_probe.analysis.entrants import find_baseline
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.subjects import Cohort
from ntm_probe.errors import ProbeError, choose
from ntm_probe.figures.style import check_figure_path
from ntm_probe.recording.store import Recording, Source, load_all
from ntm_probe.reports.findings import findings
from ntm_probe.reports.methods import methods_section
from ntm_probe.reports.page import Page, render
from ntm_probe.reports.sections import task_section
from ntm_probe.reports.study import conduct
from ntm_probe.reports.wording import counted, listing
from ntm_probe.tasks import Task


def report(
    sources: Source | Iterable[Source],
    output: str | Path | None = None,
    *,
    baseline: Any = None,
    at: At | None = None,
    episodes: int | None = None,
    solved_below: float | None = None,
    title: str | None = None,
    device: str = "auto",
) -> Page:
    """The report on some recordings, or folders of them, with a section for each task. It is saved to `output`.

    `baseline` is a recording's name or folder, or KEY=VALUE in a grid. It and each size in `at` apply to the tasks
    that have them. `episodes` replaces each analysis's own number.
    """
    output = None if output is None else check_figure_path(output, ["html"])
    recordings = load_all(sources)
    by_task: dict[str, list[Recording]] = {}
    for recording in recordings:
        by_task.setdefault(recording.task.name, []).append(recording)
    sizes = _sizes_by_task(at or {}, [group[0].task for group in by_task.values()])
    limits.check_report(recordings, at, episodes)
    cohorts = {task: gather_all(group, solved_below=solved_below, device=device) for task, group in by_task.items()}
    baselines = {} if baseline is None else _baseline_by_task(baseline, cohorts)

    shared: dict[str, Any] = {"episodes": episodes, "solved_below": solved_below, "device": device}
    studies = [conduct(cohorts[task], baseline=baselines.get(task), at=sizes[task], **shared) for task in by_task]
    command = _command(recordings, at or {}, baseline=baseline, title=title, **shared, output=output)
    title = title or f"What was learned on {listing(by_task)}"
    seeds = counted(sum(len(recording.seeds) for recording in recordings), "seed")
    html = render(
        "report/page.html",
        title=title,
        subtitle=f"{counted(len(recordings), 'recording')}, {seeds}. Clear means a corrected p below 0.05.",
        findings={study.task.name: findings(study) for study in studies},
        parts=[*map(task_section, studies), methods_section(studies, command)],
    )
    page = Page(title, html)
    if output is not None:
        page.save(output)
    return page


def _sizes_by_task(at: At, tasks: list[Task]) -> dict[str, At]:
    known = [name for task in tasks for name in task.training_sizes]
    named = {choose("size", name, known): values for name, values in at.items()}
    sizes: dict[str, At] = {task.name: {k: v for k, v in named.items() if k in task.training_sizes} for task in tasks}
    for task in tasks:
        size_combinations(task, sizes[task.name])  # Refuses a bad size before any work.
    return sizes


def _baseline_by_task(wanted: Any, cohorts: dict[str, list[Cohort]]) -> dict[str, str]:
    found, refusals = {}, []
    for task, group in cohorts.items():
        try:
            found[task] = find_baseline(wanted, group, settings_that_differ(group))
        except ProbeError as refusal:
            refusals.append(f"in {task}, {refusal}" if len(cohorts) > 1 else str(refusal))
    if not found:
        raise ProbeError("; ".join(refusals))
    return found


def _command(recordings: list[Recording], at: At, **options: Any) -> str:
    """It names each recording, since a folder of them may gain more."""
    words = ["ntm_probe", "report", *(str(recording.path) for recording in recordings)]
    for name, values in at.items():
        words += ["--at", f"{name}={','.join(map(str, np.ravel(values)))}"]  # type: ignore[arg-type]
    for name, value in options.items():
        if value is not None and (name, value) != ("device", "auto"):
            words += [f"--{name.replace('_', '-')}", str(getattr(value, "path", value))]
    return shlex.join(words)
