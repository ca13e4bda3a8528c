"""From a trained seed to the bytes of its files. Workers do this, so that the caller has only to write them."""

import platform
import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
import xarray as xr
from torch.nn.utils import vector_to_parameters
from zarr.codecs import BloscCodec
from zarr.storage import MemoryStore

from ntm_probe.engines.choice import choose_engine
from ntm_probe.engines.run import run
from ntm_probe.models.machine import Machine
from ntm_probe.recording import format
from ntm_probe.recording.format import Files, SeedManifest, TraceOptions
from ntm_probe.tasks import Task
from ntm_probe.training.scoring import final_scores
from ntm_probe.training.settings import Settings
from ntm_probe.training.state import Point, SeedState

LIBRARIES = ("ntm_probe", "torch", "numba", "numpy", "xarray", "zarr")
CHUNK_EPISODES, CHUNK_BYTES = 64, 8 << 20  # A chunk holds whole episodes, up to both of these.


def seed_files(
    settings: Settings, state: SeedState, traces: TraceOptions, engine: str, model: Machine | None = None
) -> Files:
    """All of a finished seed's folder. The weights are those in `state`, unless a trained `model` is given."""
    task, model = settings.task, settings.build(state.seed) if model is None else model
    files = {format.checkpoint_file(at): weights_of(model, parameters) for at, parameters in state.snapshots.items()}
    files[format.WEIGHTS] = weights_of(model, state.arrays.get("best"))
    outcome = {
        "status": state.status,
        "sequences": state.sequences,
        "seconds": state.seconds,
        "attempts": state.attempt + 1 if state.curve else 0,
        "kept_at": state.best.sequences if state.curve else 0,
        "scores": final_scores(model, task, engine),
    }
    curve = pd.DataFrame(state.curve, columns=Point._fields).astype(Point.__annotations__).set_index("sequences")
    files |= _zarr(format.TRAINING, curve.to_xarray().assign_attrs(outcome))
    files |= trace_files(model, task, traces, engine)
    manifest = SeedManifest(
        seed=state.seed,
        engine="+".join(state.engines or [choose_engine(engine, model)]),
        device="+".join(state.devices or ["cpu"]),
        versions={"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        settings=settings.flat(),
        traces=traces,
        sha256=format.checksums(files),
    )
    return files | {format.SEED_MANIFEST: manifest.to_bytes()}


def trace_files(model: Machine, task: Task, options: TraceOptions, engine: str) -> Files:
    """Every seed and model of a task is traced on the same episodes."""
    if not options.episodes:
        return {}
    trace = run(model, task.sample(options.episodes), keep=[*model.hooks.traced, *options.extras], engine=engine)
    return _zarr(format.TRACES, trace)


def weights_of(model: Machine, parameters: np.ndarray | None = None) -> bytes:
    """Loads any parameters into the model, and returns its file."""
    if parameters is not None:
        vector_to_parameters(torch.tensor(parameters), model.parameters())
    return safetensors.torch.save({name: value.clone().contiguous() for name, value in model.state_dict().items()})


def _zarr(name: str, dataset: xr.Dataset) -> Files:
    encoding: dict[Any, dict[str, Any]] = {}
    for key, variable in dataset.variables.items():
        chunks = [max(size, 1) for size in variable.shape]
        if variable.dims[:1] == ("episode",):
            chunks[0] = min(chunks[0], CHUNK_EPISODES, max(CHUNK_BYTES * chunks[0] // max(variable.nbytes, 1), 1))
        compressor = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")
        encoding[key] = {"chunks": tuple(chunks), "compressors": [compressor]}
    stored: dict[str, Any] = {}
    with warnings.catch_warnings():  # Without consolidated metadata, it is every reader who would be warned.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        dataset.to_zarr(
            MemoryStore(stored),
            zarr_format=format.ZARR_FORMAT,
            consolidated=True,
            write_empty_chunks=True,
            encoding=encoding,
        )
    return {f"{name}/{path}": content.to_bytes() for path, content in stored.items()}
