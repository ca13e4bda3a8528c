"""All seeds' traces as one lazy dataset. Opening it reads one seed's metadata, however many seeds there are."""

import uuid
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr
import zarr

from ntm_probe.errors import ProbeError
from ntm_probe.models.hooks import OUTPUT
from ntm_probe.recording.format import TRACES, ZARR_FORMAT, as_zarr_store, decoding, read_checked, remedy
lazy from ntm_probe.recording.store import Recording

DECLARED = (*OUTPUT.attrs, "size")


def open_traces(recording: Recording) -> xr.Dataset:
    manifests = {seed: recording.seed_manifest(seed) for seed in recording.seeds}
    options = {manifest.traces for manifest in manifests.values()}
    if len(options) > 1:
        raise ProbeError(
            f"the seeds of {recording.path} were not all traced alike; run its record command again to finish"
        )
    if not options.pop().episodes:
        raise ProbeError(f"{recording.path} has no traces; run its record command again with --episodes 64")
    recording.check_seeds()

    seeds = [(recording.folder(seed), manifest.sha256) for seed, manifest in manifests.items()]
    store = as_zarr_store(read_checked(*seeds[0], f"{TRACES}/zarr.json"), TRACES)
    with decoding(seeds[0][0] / TRACES / "zarr.json", remedy(seeds[0][0], TRACES)):
        group: Any = zarr.open_group(store, mode="r", zarr_format=ZARR_FORMAT)
    variables, coords = {}, {"seed": ("seed", np.array(recording.seeds), dict[str, Any]())}
    for name, array in sorted(group.arrays()):
        dims, chunks = array.metadata.dimension_names or (), _Chunks(seeds, name, array)
        lazy = dask.array.map_blocks(
            chunks.read,
            chunks=dask.array.core.normalize_chunks((1, *array.chunks), (len(seeds), *array.shape)),
            meta=np.empty((0,) * (1 + array.ndim), chunks.dtype),
            dtype=chunks.dtype,
            name=f"{name}-{uuid.uuid4().hex}",
        )
        attrs = {key: array.attrs[key] for key in DECLARED if key in array.attrs}
        if dims == (name,):
            coords[name] = name, np.concatenate([chunks.read((0, index))[0] for index in range(array.nchunks)]), attrs
        else:
            variables[name] = ("seed", *dims), lazy, attrs
    traces = xr.Dataset(variables, coords, dict(group.attrs))
    return traces if "meaning" in traces["output"].attrs else _declared(traces, recording)


def _declared(traces: xr.Dataset, recording: Recording) -> xr.Dataset:
    """Traces from before version 0.3 do not carry their declarations, so they are given their model's."""
    settings, points = recording.settings, recording.settings.footprint.hooks
    for name, variable in traces.variables.items():
        variable.attrs = dict(points[str(name)].attrs if name in points else points.axis_attrs(str(name)))
        if "size" in variable.attrs:  # A script's footprint has other sizes than the script.
            variable.attrs["size"] = len(variable)
    of_memory = [name for name, point in points.items() if {"location", "read_head", "write_head"} & {*point.dims}]
    return traces.assign_attrs(settings.task.attrs, memory_hooks=" ".join(of_memory))


class _Chunks:
    """One variable in every seed. Its chunks are cut along the first axis alone."""

    def __init__(self, seeds: list[tuple[Path, dict[str, str]]], name: str, array: Any) -> None:
        self.seeds, self.folder, self.axes = seeds, f"{TRACES}/{name}", array.ndim
        self.dtype = np.dtype(object) if array.dtype.kind in "TU" else array.dtype
        if array.attrs.get("dtype") == "bool":  # Before 2026.9, xarray stored a mask as int8, with this note.
            self.dtype = np.dtype(bool)

    def __dask_tokenize__(self) -> str:
        return uuid.uuid4().hex  # dask would otherwise hash every seed's checksums.

    def read(self, block_id: tuple[int, ...] = ()) -> np.ndarray:
        seed, *index = block_id
        chunk = "/".join([self.folder, "c", *map(str, index)])
        files = read_checked(*self.seeds[seed], chunk) | read_checked(*self.seeds[seed], f"{self.folder}/zarr.json")
        with decoding(self.seeds[seed][0] / chunk, remedy(self.seeds[seed][0], chunk)):
            array = zarr.open_array(as_zarr_store(files, self.folder), mode="r", zarr_format=ZARR_FORMAT)
            return np.asarray(array.blocks[tuple(index)]).astype(self.dtype, copy=False)[None]
