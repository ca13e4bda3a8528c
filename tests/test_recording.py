"""Making and opening recordings, in this process."""

import contextlib
import errno
import itertools
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import dask
import filelock
import numpy as np
import pytest
import xarray as xr

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.recording import dispatch, format, jobs, writing
from ntm_probe.recording.cells import grid, open_cell
from ntm_probe.recording.config import read_config
from ntm_probe.recording.format import TraceOptions
from ntm_probe.recording.progress import Display
from ntm_probe.recording.store import differing_settings, load_all
from ntm_probe.recording.workers import Pool
from ntm_probe.training.loop import train
from ntm_probe.training.settings import resolve
from ntm_probe.training.state import SeedState

QUICK = {"units": 8, "max_sequences": 400, "validate_every": 100, "validation_episodes": 8}
FIXTURE = Path(__file__).parent / "fixtures" / "format-1"


def record(out, **options):
    return ntm_probe.record("copy", **{"out": out, "set": QUICK, "episodes": 3, "workers": 1, "quiet": True} | options)


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return record(tmp_path_factory.mktemp("out") / "내 기록", seeds=3, name="a b", workers=2, checkpoints=3)


@pytest.fixture
def copy(original, tmp_path):
    return Path(shutil.copytree(original.path, tmp_path / "copy" / "a b"))


def test_the_default_recipe_learns_copy(trained_copy):
    table = ntm_probe.summary(trained_copy)
    assert table["solved"].all() and (table["wrong_bits"] < 0.5).all()
    curves = trained_copy.curves
    assert table["solved_at"].tolist() == curves[curves["validation"] < 1].groupby("seed")["sequences"].min().tolist()
    strict = ntm_probe.summary(trained_copy, solved_below=1e-12)
    assert not strict["solved"].any() and strict["solved_at"].isna().all()


def test_stored_traces_are_those_of_the_stored_weights(original):
    expected = ntm_probe.run(original.model(2), original.task.sample(3))
    xr.testing.assert_identical(original.traces.sel(seed=2, drop=True), expected)
    xr.testing.assert_identical(xr.open_zarr(original.path / "seed-002" / "traces.zarr"), expected)
    assert xr.open_zarr(original.path / "seed-002" / "training.zarr")["sequences"].values.tolist() == [
        0,
        100,
        200,
        300,
        400,
    ]
    assert dask.is_dask_collection(original.traces["write_weights"]) and original.traces["input"].dims[0] == "seed"


def test_the_first_checkpoint_is_the_untrained_model(original):
    assert [original.checkpoints(1)[end] for end in (0, -1)] == [0, 400]
    np.testing.assert_equal(
        *({k: v.numpy() for k, v in m.state_dict().items()} for m in (original.model(1, 0), original.settings.build(1)))
    )
    with pytest.raises(ProbeError, match="no checkpoint 7; choose from: 0, "):
        original.model(1, checkpoint=7)


def test_a_grid_cell_equals_the_same_seed_alone_and_only_new_cells_train(original, tmp_path):
    first = record(tmp_path, first_seed=2, vary={"locations": [32, 128]})
    assert first[1].weights(2) == original.weights(2) != first[0].weights(2)
    before = [contents(cell.path / "seed-002") for cell in first]
    second = record(tmp_path, first_seed=2, vary={"locations": [32, "128"], "without": ["none", "shift"]})
    assert before == [contents(cell.path / "seed-002") for cell in first]
    labels = differing_settings(load_all(tmp_path))
    assert len(second) == 4 and list(labels) == ["recording", "without", "locations"]
    assert (second[1].traces["read_shift"].sel(offset=0) == second[1].traces["valid"]).all()
    assert len(ntm_probe.summary(tmp_path).groupby(["without", "locations"])) == 4


def test_more_seeds_are_added_and_an_unfinished_one_resumes(original, copy, tmp_path):
    shutil.rmtree(copy / "seed-002")
    state = SeedState(2)
    for _ in range(3):
        train(resolve("copy", QUICK), [state], seconds=0, checkpoints=3)
    state.seconds = 1000
    writing.save_state(copy, state)
    before = contents(copy / "seed-000")
    again = record(tmp_path, seeds=4, name="a b/", episodes=None)
    assert again.seeds == [0, 1, 2, 3] and contents(copy / "seed-000") == before
    assert again.weights(2) == original.weights(2) and again.checkpoints(2) == original.checkpoints(2)
    assert ntm_probe.summary(again)["seconds"][2] > 1000 and not list(copy.glob(".seed*"))


def test_an_emptied_folder_resumes_nothing_of_other_settings(original, tmp_path):
    (folder := tmp_path / "copy" / "emptied").mkdir(parents=True)
    writing.save_state(folder, *train(resolve("copy", QUICK | {"learning_rate": 0.1}), [SeedState(0)]))
    assert record(tmp_path, name="emptied").weights(0) == original.weights(0)


def test_seeds_in_one_stack_stop_apart_and_equal_their_lone_runs(tmp_path):
    """The way that a GPU is given its work."""
    settings = resolve("copy", QUICK | {"converged_below": 1e9, "patience": 3})
    cell, states = open_cell(tmp_path, settings, 0, None, None), [SeedState(0), SeedState(1)]
    train(settings, states, seconds=0)
    states[1].curve[0] = states[1].curve[0]._replace(validation=2e9)  # So it converges a round later.
    for state in states:
        writing.save_state(tmp_path, state)
    with ThreadPoolExecutor(1) as executor, mock.patch.dict(jobs.STRETCH_SECONDS, cpu=0):
        errands = dispatch.training_errands(cell, [0, 1], jobs.Plan("fused", "cpu", 2), Display(2, False, True))
        dispatch.run_errands(Pool(executor, executor, lambda: 1), errands)
    writing.replace_file(tmp_path / "recording.json", cell.manifest.to_bytes())
    recording, (alone,) = ntm_probe.load(tmp_path), train(settings, [SeedState(0)])
    assert recording.outcomes["sequences"].tolist() == [200, 300] and not list(tmp_path.glob(".seed*"))
    assert recording.curves.query("seed == 0")["validation"].tolist() == [point.validation for point in alone.curve]


def test_other_trace_options_trace_every_seed_again(original, copy, tmp_path):
    again = record(tmp_path, name="a b", episodes=70, with_="memory")
    assert again.traces["memory"].shape[:2] == (3, 70) and again.weights(1) == original.weights(1)
    expected = ntm_probe.run(again.model(1), again.task.sample(70), with_memory=True)
    xr.testing.assert_identical(again.traces.sel(seed=1, drop=True), expected)
    writing.swap_traces(copy, 0, TraceOptions(episodes=0), {})
    with pytest.raises(ProbeError, match="not all traced alike"):
        ntm_probe.load(copy).traces  # noqa: B018


def seed_files(episodes):
    files = {"weights.safetensors": b"weights", f"traces.zarr/{episodes}": b"traces"}
    options = {"traces": TraceOptions(episodes=episodes), "sha256": format.checksums(files)}
    manifest = format.SeedManifest(seed=0, engine="fused", device="cpu", versions={}, **options)
    return files | {"seed.json": manifest.to_bytes()}


def test_a_seed_is_whole_or_absent_wherever_the_disk_fills(tmp_path, monkeypatch):
    """The same holds for a kill, since nothing is cleared up after the error."""

    def finish(folder):
        if not format.finished_seeds(folder):
            writing.publish(folder, 0, seed_files(1))
        writing.swap_traces(folder, 0, TraceOptions(episodes=2), {"traces.zarr/2": b"traces"})

    def traced(seed):
        manifest = format.read_json(format.SeedManifest, seed / "seed.json")
        episodes = manifest.traces.episodes
        found = format.read_checked(seed, manifest.sha256, format.WEIGHTS, format.TRACES)
        assert found.keys() == {format.WEIGHTS, *[f"traces.zarr/{episodes}"] * (episodes > 0)}
        return episodes

    def failing(operation):
        def call(path, *arguments, **options):
            if next(calls) < room:
                return operation(path, *arguments, **options)
            if operation.__name__ == "write_bytes":
                operation(path, arguments[0][:3])
            raise OSError(errno.ENOSPC, "No space left on device")

        return call

    left = []
    for room in itertools.count():
        calls, folder = itertools.count(), tmp_path / str(room)
        folder.mkdir()
        with monkeypatch.context() as patch, contextlib.suppress(OSError):
            for name in "write_bytes", "mkdir", "rename", "replace":
                patch.setattr(Path, name, failing(getattr(Path, name)))
            finish(folder)
            break
        left.append(traced(folder / "seed-000") if format.finished_seeds(folder) else None)
        finish(folder)
        assert traced(folder / "seed-000") == 2 and [path.name for path in folder.iterdir()] == ["seed-000"]
    assert set(left) == {None, 1, 0}


def test_two_hundred_seeds_stay_lazy(original, copy):
    manifest = json.loads((copy / "seed-000" / "seed.json").read_text())
    for seed in range(3, 200):
        (copy / f"seed-{seed:03d}").mkdir()
        (copy / f"seed-{seed:03d}" / "traces.zarr").symlink_to(copy / "seed-000" / "traces.zarr")
        (copy / f"seed-{seed:03d}" / "seed.json").write_text(json.dumps(manifest | {"seed": seed}))
    weights = ntm_probe.load(copy).traces["write_weights"]
    assert weights.data.chunksize[0] == 1 and len(weights) == 200
    assert weights.mean().compute() == pytest.approx(float(original.traces["valid"].mean()) / 128, rel=1e-4)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-1])])
@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("traces.zarr/read_weights/c/0/0/0/0", lambda recording: recording.traces["read_weights"].values),
        ("training.zarr/validation/c/0", ntm_probe.summary),
        ("weights.safetensors", lambda recording: recording.model(1)),
    ],
)
def test_a_damaged_file_is_named(copy, damage, name, use):
    damage(copy / "seed-001" / name)
    with pytest.raises(ProbeError, match=f"seed-001/{name} is (missing|damaged)"):
        use(ntm_probe.load(copy))


def test_a_newer_format_is_refused_by_name(copy):
    (copy / "recording.json").write_text('{"format_version": 2}')
    with pytest.raises(ProbeError, match="format version 2"):
        ntm_probe.load(copy)


def test_a_recording_of_format_1_opens_whole():
    recording = ntm_probe.load(FIXTURE)
    stored = recording.traces.sel(seed=0, drop=True).load()
    again = ntm_probe.run(recording.model(0), recording.task.sample(2), with_memory=True)
    for name in stored.data_vars.keys() - {"phase"}:
        np.testing.assert_allclose(again[name], stored[name], atol=1e-4, err_msg=name)
    assert recording.model(0, checkpoint=0) and ntm_probe.summary(recording)["sequences"].tolist() == [200]


def test_a_second_writer_is_refused(copy, tmp_path):
    with filelock.FileLock(copy / ".lock"), pytest.raises(ProbeError, match="another process is recording"):
        record(tmp_path, name="a b")


def test_a_config_saved_on_windows(tmp_path):
    (tmp_path / "a.toml").write_bytes('\ufeffModel = "ntm-ff"\r\n[training]\r\nlearning-rate = 1e-3\r\n'.encode())
    assert read_config(tmp_path / "a.toml") == {"model": "ntm-ff", "learning_rate": 0.001}


def test_a_config_pasted_from_a_page(tmp_path):
    (tmp_path / "a.toml").write_text("units\xa0=\xa050\n", encoding="utf-8")
    assert read_config(tmp_path / "a.toml") == {"units": 50}


def test_other_settings_under_an_existing_name_are_refused(copy, tmp_path):
    before = contents(copy)
    with pytest.raises(ProbeError, match="units is 8 there, not 9; checkpoints is 3 there, not 4"):
        record(tmp_path, name="a b", set=QUICK | {"units": 9}, checkpoints=4)
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cpy"], "did you mean 'copy'?); choose from: copy, copy-series"),
        (["copy", "--model", "gru"], "'gru'; choose from: ntm-lstm, ntm-ff"),
        (["copy", "--set", "unit=3"], "did you mean 'units'"),
        (["copy", "--set", "units"], "expected KEY=VALUE"),
        (["copy", "--vary", "locations=32,-1"], "bad value '-1' for locations"),
        (["copy", "--vary", "without=none,shfit"], "did you mean 'shift'"),
        (["copy", "--vary", "units=3", "--set", "units=4"], "units is given twice"),
        (["copy", "--name", "../escape"], "one folder's name"),
        (["copy", "--config", "absent.toml"], "cannot read absent.toml"),
        (["copy", "--seeds", "0"], "seeds must be from 1"),
        (["copy", "--seeds", "ten"], "Invalid value for '--seeds'"),
        (["copy", "--with", "cells"], "choose from: memory"),
        (["copy", "--seeds", "100000", "--episodes", "1000000"], "GB of disk"),
        (
            ["copy", "--episodes", "0", "--set", "locations=65536", "--set", "columns=1024", "--set", "batch=999"],
            "GB of memory",
        ),
        (["copy", "--model", "scripted-wait", "--engine", "fused"], "only a built-in network"),
    ],
)
def test_bad_input_gets_one_line_before_anything_is_written(command, tmp_path, arguments, message):
    code, output, errors = command("record", *arguments, "--out", tmp_path / "out")
    assert (code, output, errors.count("\n")) == (2, "", 1) and message in errors
    assert not list(tmp_path.iterdir())


def test_arguments_as_people_write_them_in_python(tmp_path):
    rates = np.logspace(-3, -2, 2)
    assert [cell.training.learning_rate for cell in grid("copy", {}, {"learning_rate": rates})] == rates.tolist()
    with pytest.raises(ProbeError, match=r"seeds must be one whole number, not range\(0, 3\)"):
        record(tmp_path, seeds=range(3))


def test_the_commands_print_rows(command, original, tmp_path):
    code, output, errors = command(
        "record", "copy", "--model", "scripted-wait", "--set", "locations=16", "--out", tmp_path
    )
    assert code == 0 and "solved_at" in output and "fill up to 20" in errors and "ntm_probe show " in errors
    rows = json.loads(command("summary", original.path, "--format", "json")[1])
    assert [(row["seed"], row["solved"], row["solved_at"]) for row in rows] == [
        (seed, False, None) for seed in range(3)
    ]
    listed = {row["key"]: row["default"] for row in json.loads(command("settings", "sort", "--format", "json")[1])}
    assert resolve("sort", listed) == resolve("sort") and {"heads", "stop_early"} < listed.keys()


def test_a_notebook_shows_the_summarys_sentence(original):
    assert "0 of 3 seeds solved" in ntm_probe.summary(original)._repr_html_()
