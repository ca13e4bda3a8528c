"""What runs in the warm process: all libraries are imported and the kernel is loaded before anything is timed."""

import ctypes
import gc
import os
import resource
import shutil
from pathlib import Path
from typing import Any

import ntm_probe
from ntm_probe.figures.style import save
from ntm_probe.reports.claim_files import save_findings
from timing.calls import call_of, recording_case, recording_path, twin_path
from timing.cases import Case

GLIBC, ARENA_MAX = ctypes.CDLL("libc.so.6"), -8
DRAWN = ["evaluate", "ablate", "patch", "test", "compare"]
_results: dict[Case, Any] = {}  # Of the analyses on the latest recording and size, for `figures`.


def warm_up(folder: Path) -> None:
    GLIBC.mallopt(ARENA_MAX, 1)  # A thread's own heap cannot be trimmed, and a later case would reuse it unseen.
    os.chdir(folder)
    for name in dir(ntm_probe):
        getattr(ntm_probe, name)  # Each is imported when it is first used.
    _save(ntm_probe.plot_comparison(ntm_probe.compare("published/copy", at={"length": 1}, episodes=1)))


def prepare(case: Case) -> None:
    """Does all that the case needs but is not timed for, and gives back the memory that earlier cases used."""
    for earlier in [one for one in _results if one._replace(command=case.command) != case]:
        del _results[earlier]
    if case.command == "record":
        shutil.rmtree(recording_path(case), ignore_errors=True)
    elif case.command != "settings":
        perform(recording_case(case))  # It returns at once if the seeds are there.
    if case.command in ("compare", "figures"):
        shutil.rmtree("claims", ignore_errors=True)
        shutil.rmtree(twin_path(case), ignore_errors=True)
        shutil.copytree(recording_path(case), twin_path(case), ignore=shutil.ignore_patterns("traces.zarr"))
    for analysis in (case._replace(command=command) for command in DRAWN if case.command == "figures"):
        if analysis.is_possible and analysis not in _results:
            perform(analysis)
    gc.collect()
    GLIBC.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.


def peak_megabytes() -> float:
    """Of this process since `prepare`. It is exact, where sampling can miss a brief peak."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def perform(case: Case) -> None:
    if case.command == "figures":
        _draw(case)
        return
    arguments, options = call_of(case)
    function = ntm_probe.examine if case.command == "test" else getattr(ntm_probe, case.command)  # `test` is its table.
    result = function(*arguments, **options, **({"quiet": True} if case.command == "record" else {}))
    if case.command in DRAWN:
        _results[case] = result


def _draw(case: Case) -> None:
    evaluation, ablations, patches, examination, comparison = (
        _results.get(case._replace(command=name)) for name in DRAWN
    )
    _save(ntm_probe.plot_curves(recording_path(case)))
    _save(ntm_probe.plot_evaluation(evaluation))
    _save(ntm_probe.plot_ablations(ablations))
    _save(ntm_probe.plot_patch(patches))
    _save(ntm_probe.plot_comparison(comparison))
    if examination is not None:
        save_findings(examination, "claims")


def _save(figure: Any) -> None:
    save(figure, "figure.png")
