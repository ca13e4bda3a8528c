"""`save`: a recording of models that were trained elsewhere."""

import copy
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from ntm_probe.engines.choice import run_tensors
from ntm_probe.errors import ProbeError
from ntm_probe.models.catalogue import choose_model
from ntm_probe.models.describe import architecture_of
from ntm_probe.models.machine import Machine, Models, by_seed
from ntm_probe.recording import encoding, estimates, writing
from ntm_probe.recording.cells import open_cell
from ntm_probe.recording.format import finished_seeds
from ntm_probe.recording.locks import locked
from ntm_probe.recording.names import check_name
from ntm_probe.recording.store import Recording
from ntm_probe.recording.weights import restore
from ntm_probe.registry import describe_fault, register
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.settings import SAVED, Settings
from ntm_probe.training.state import SeedState


def save(
    models: Models,
    task: Task | str,
    *,
    out: str | PathLike[str] = "recordings",
    name: str | None = None,
    episodes: int | None = None,
    with_: str | Sequence[str] | None = None,
) -> Recording:
    """Scores and traces a model, a list of models or {seed: model}, and stores them in `out/TASK/name`.

    Only weights and settings are stored. So each model is first built again from those, and is refused unless it then
    gives the same outputs. Saving into an existing recording adds seeds, and never replaces one.
    """
    found = register(get_task(task))
    given = {seed: copy.deepcopy(model).cpu().float().eval() for seed, model in by_seed(models).items()}
    settings, weights = _shared_settings(given, found), {seed: encoding.weights_of(given[seed]) for seed in given}
    rebuilt = {seed: _rebuilt(model, settings, seed, weights[seed]) for seed, model in given.items()}
    path = Path(out).expanduser() / found.name / check_name(name or f"{settings.model},{SAVED}")
    cell = open_cell(path, settings, episodes, with_, None)
    estimates.check_disk(path, len(given) * estimates.disk_bytes(cell))
    with locked(path):
        present = finished_seeds(path)
        for seed in present:
            if seed in given and Recording(path).weights(seed) != weights[seed]:
                raise ProbeError(f"{path} already has another model as seed {seed}; choose another seed or name")
            if not writing.has_traces(path, seed, cell.traces):
                raise ProbeError(f"the seeds in {path} were traced otherwise; leave out `episodes` and `with_`")
        writing.prepare(path, cell.manifest)
        for seed in sorted(given.keys() - present):
            files = encoding.seed_files(settings, SeedState(seed, SAVED), cell.traces, "auto", rebuilt[seed])
            writing.publish(path, seed, files)
    return Recording(path)


def _shared_settings(models: dict[int, Machine], task: Task) -> Settings:
    first, *others = (_flat_settings(model, task) for model in models.values())
    for other in others:
        for key in (key for key in first if first[key] != other.get(key)):
            raise ProbeError(
                f"the seeds of a recording share their settings, but {key} is both {first[key]} and {other.get(key)}"
            )
    return Settings.from_flat(first)


def _flat_settings(model: Machine, task: Task) -> dict[str, Any]:
    architecture = architecture_of(model, task)
    name = choose_model(architecture.parts, task.name)
    return Settings(task, name, SAVED, model.without, architecture, None).flat()


def _rebuilt(model: Machine, settings: Settings, seed: int, weights: bytes) -> Machine:
    episodes = settings.task.sample(8)
    expected = run_tensors(model, episodes, keep=["logits"], engine="torch").traces["logits"]
    try:
        rebuilt = restore(settings, seed, weights, file="its state_dict")
        logits = run_tensors(rebuilt, episodes, keep=["logits"], engine="torch").traces["logits"]
        fault = None if torch.allclose(logits, expected, atol=1e-4, rtol=1e-4) else "it then gives other outputs"
    except Exception as error:  # A user's constructor may fail in any way.
        fault = describe_fault(error)
    if fault:
        raise ProbeError(
            f"seed {seed} cannot be built again from its constructor's plain arguments and its state_dict ({fault}); "
            "nothing was saved"
        )
    return rebuilt
