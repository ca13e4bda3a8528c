"""Seeds' folders as people handle them: copied between recordings, renamed, linked, and written by older libraries."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from threadpoolctl import threadpool_limits

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.recording import encoding, format, writing
from ntm_probe.recording.cells import open_cell
from ntm_probe.training.loop import train
from ntm_probe.training.settings import resolve
from ntm_probe.training.state import SeedState

QUICK = {"units": 8, "max_sequences": 200, "validate_every": 100, "validation_episodes": 8}
FIXTURE = Path(__file__).parent / "fixtures" / "format-1"


def make(folder, seeds, changes=None, engine="fused", episodes=0):
    """A recording made in this process, which is quicker than starting workers."""
    settings = resolve("copy", QUICK | (changes or {}))
    cell = open_cell(folder, settings, episodes, None, None)
    folder.mkdir(parents=True)
    writing.prepare(folder, cell.manifest)
    with threadpool_limits(1):
        states = train(settings, [SeedState(seed) for seed in seeds], engine=engine)
    for state in states:
        state.engines, state.devices = [engine], ["cpu"]
        writing.publish(folder, state.seed, encoding.seed_files(settings, state, cell.traces, "fused"))
    return folder


def record(folder, **options):
    return ntm_probe.record("copy", out=folder.parents[1], name=folder.name, set=QUICK, quiet=True, **options)


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def unstamp(folder):
    """Leaves the seeds as version 0.2 wrote them."""
    for path in folder.glob("seed-*/seed.json"):
        edit(path, lambda manifest: manifest.pop("settings", None))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make(tmp_path_factory.mktemp("original") / "copy" / "ours", [0, 1], episodes=2)


@pytest.fixture
def ours(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "copy" / "ours"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"without": "sharpen"}, "without is sharpen, not none"), ({"learning_rate": 0.1}, "learning_rate is 0.1, not")],
)
def test_a_seed_of_other_settings_is_refused_by_its_stamp(command, ours, tmp_path, changes, message):
    shutil.copytree(make(tmp_path / "theirs", [2], changes, episodes=2) / "seed-002", ours / "seed-002")
    for name in "summary", "test", "evaluate":
        code, output, errors = command(name, ours)
        assert (code, output, errors.count("\n")) == (2, "", 1) and "seed-002" in errors and message in errors
    for use in lambda: ntm_probe.load(ours).traces, lambda: ntm_probe.load(ours).model(2), lambda: record(ours):
        with pytest.raises(ProbeError, match=message):
            use()


@pytest.mark.parametrize(
    ("changes", "evidence"),
    [
        ({"without": "sharpen"}, "kept weights scored"),
        ({"without": "erase"}, "kept weights scored"),
        ({"signed_bits": False}, "kept weights scored"),
        ({"initial_memory": "random"}, "untrained weights scored"),
        ({"forget_bias": 1}, "untrained weights scored"),
        ({"max_sequences": 100}, "ended at 100 sequences"),
        ({"max_sequences": 300}, "ended at 300 sequences"),
        ({"validate_every": 40}, "validated at 40 sequences"),
    ],
)
def test_an_unstamped_seed_of_other_settings_is_told_by_its_curve(ours, tmp_path, changes, evidence):
    shutil.copytree(make(tmp_path / "theirs", [2], changes) / "seed-002", ours / "seed-002")
    for use in ntm_probe.summary, lambda recording: recording.model(2):
        with pytest.raises(ProbeError, match=f"seed-002 was made with other settings.*{evidence}"):
            use(ntm_probe.load(unstamp(ours)))


@pytest.mark.parametrize("mechanism", ["sharpen", "erase", "content", "recurrence"])
def test_a_solved_unstamped_seed_is_told_from_one_that_lacks_a_mechanism(published, tmp_path, mechanism):
    for name, copy in ("seed-000", shutil.copytree), ("recording.json", shutil.copyfile):
        copy(published / "copy" / "ntm-lstm" / name, tmp_path / name)
    assert ntm_probe.load(unstamp(tmp_path)).model(0)
    edit(tmp_path / "recording.json", lambda manifest: manifest["settings"].update(without=mechanism))
    with pytest.raises(ProbeError, match="other settings"):
        ntm_probe.load(tmp_path).model(0)


@pytest.mark.parametrize("prepare", [Path, unstamp])
def test_seeds_of_the_same_settings_are_pooled_whatever_their_engine(ours, tmp_path, prepare):
    shutil.copytree(make(tmp_path / "theirs", [2], engine="torch") / "seed-002", ours / "seed-002")
    assert ntm_probe.summary(prepare(ours))["seed"].tolist() == [0, 1, 2]


def test_a_hook_on_every_module_does_not_make_an_old_seed_foreign():
    with torch.nn.modules.module.register_module_forward_hook(lambda module, inputs, output: output * 0) as hook:
        assert ntm_probe.load(FIXTURE).model(0) and hook.id in torch.nn.modules.module._global_forward_hooks


def test_an_unfinished_seed_of_other_settings_is_not_resumed(ours):
    settings = resolve("copy", QUICK | {"without": "shift"})
    writing.save_state(ours, *train(settings, [SeedState(2)], seconds=0), settings)
    with pytest.raises(ProbeError, match=r"\.seed-002 was made with other settings.*without is shift"):
        record(ours, seeds=3)


@pytest.mark.parametrize("name", ["seed-1", "seed-001 (1)", "seed-0001", "Seed_001", "Copy of seed-001", "best"])
def test_a_renamed_seed_is_neither_left_out_nor_trained_again(command, ours, name):
    (ours / "seed-001").rename(ours / name)
    for source in ours, ours.parent:
        code, output, errors = command("summary", source)
        assert (code, output) == (2, "") and f"{name} holds seed 1 under another name; rename it seed-001" in errors
    with pytest.raises(ProbeError, match="rename it seed-001"):
        record(ours, seeds=2)


def test_a_second_copy_of_a_seed_is_named_and_a_users_other_files_are_not(ours):
    (ours / "seed-001.zip").touch()
    (ours / "seed-figures").mkdir()
    assert ntm_probe.load(ours).seeds == [0, 1]
    shutil.copytree(ours / "seed-001", ours / "seed-001 (1)")
    with pytest.raises(ProbeError, match="seed-001 is there too"):
        ntm_probe.load(ours)


@pytest.mark.parametrize("old_seeds", [[0], [1], [0, 1]])
def test_masks_that_xarray_stored_as_int8_load_as_masks(original, ours, old_seeds):
    expected = ntm_probe.load(original).traces.load()
    for seed in old_seeds:
        trace = expected.sel(seed=seed, drop=True)
        masks = {name: trace[name].astype(np.int8).assign_attrs(dtype="bool") for name in ("scored", "valid")}
        files = encoding._zarr(format.TRACES, trace.assign(masks))
        assert json.loads(files["traces.zarr/scored/zarr.json"])["data_type"] == "int8"
        writing.swap_traces(ours, seed, format.TraceOptions(episodes=2), files)
    found = ntm_probe.load(ours).traces
    xr.testing.assert_identical(~found[["scored", "valid"]], ~expected[["scored", "valid"]])
    assert found["scored"].values.dtype == bool


@pytest.mark.parametrize("linked", ["seed-001", "seed-001/seed.json", "recording.json"])
@pytest.mark.parametrize("episodes", [0, 3])
def test_other_traces_are_never_written_through_a_link(ours, tmp_path, linked, episodes):
    other = Path(shutil.copytree(ours, ours.with_name("other")))
    (other / linked).rename(tmp_path / "displaced")
    (other / linked).symlink_to(ours / linked)
    before = contents(tmp_path)
    with pytest.raises(ProbeError, match=f"{linked} is a link"):
        record(other, episodes=episodes)
    assert record(other, seeds=2).seeds == [0, 1] and contents(tmp_path) == before


def test_read_only_seeds_keep_their_traces(ours):
    for path in ours.rglob("*.json"):
        path.chmod(0o444)
    before = contents(ours)
    with pytest.raises(ProbeError, match="read-only"):
        record(ours, episodes=0)
    assert record(ours, seeds=2).seeds == [0, 1] and contents(ours) == before
