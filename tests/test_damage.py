"""A damaged recording gives every command that needs the file one line, which names it."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.recording import writing

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
WEIGHTS, CHUNK = "seed-000/weights.safetensors", "seed-000/training.zarr/validation/c/0"
TRACE = "seed-000/traces.zarr/read_weights/c/0/0/0/0"
RUN_MODELS = ["show", "evaluate", "ablate", "patch", "test", "compare", "report"]
ALL = ["record", "summary", *RUN_MODELS]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(FIXTURE, tmp_path / "내 기록" / "copy" / "a b"))


def arguments(name, folder):
    if name != "record":
        return [name, folder, *[FIXTURE] * (name == "compare")]
    settings = json.loads((FIXTURE / "recording.json").read_text())["settings"]
    assigned = [f"--set={key}={value}" for key, value in settings.items() if key not in ("task", "controller")]
    return ["record", "copy", "--out", folder.parents[1], "--name", folder.name, *assigned]


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def forge(folder, name, content):
    """Changes a file and its checksum too, as a stranger's program might. None removes both."""
    key = name.removeprefix("seed-000/")
    edit(folder / "seed-000" / "seed.json", lambda manifest: manifest["sha256"].pop(key))
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_bytes(content)
        checksum = {key: hashlib.sha256(content).hexdigest()}
        edit(folder / "seed-000" / "seed.json", lambda manifest: manifest["sha256"].update(checksum))


def not_numbers(folder):
    weights = safetensors.numpy.load_file(folder / WEIGHTS)
    forge(folder, WEIGHTS, safetensors.numpy.save({name: value * np.nan for name, value in weights.items()}))


def setting(**values):
    return lambda folder: edit(folder / "recording.json", lambda manifest: manifest["settings"].update(values))


DAMAGE = {
    "no weights": (lambda folder: (folder / WEIGHTS).unlink(), f"{WEIGHTS} is missing", ["record", *RUN_MODELS]),
    "short weights": (lambda folder: (folder / WEIGHTS).write_bytes(b"\0"), WEIGHTS, ["record", *RUN_MODELS]),
    "forged weights": (lambda folder: forge(folder, WEIGHTS, b"junk" * 9000), WEIGHTS, RUN_MODELS),
    "NaN weights": (not_numbers, f"{WEIGHTS} holds weights that are NaN", RUN_MODELS),
    "another shape": (setting(units=3), WEIGHTS, RUN_MODELS),
    "no chunk": (lambda folder: (folder / CHUNK).unlink(), f"{CHUNK} is missing", ALL),
    "unlisted chunk": (lambda folder: forge(folder, CHUNK, None), "training.zarr/validation/c/0", ALL),
    "forged chunk": (lambda folder: forge(folder, CHUNK, b"junk" * 9), "seed-000/training.zarr is damaged", ALL),
    "short manifest": (lambda folder: (folder / "seed-000/seed.json").write_text("{"), "seed.json is damaged", ALL),
    "stray file": (lambda folder: (folder / "seed-001").touch(), "seed-001/seed.json is missing", ALL),
    "bad setting": (setting(task=3), "recording.json has a missing or bad setting", ALL),
    "newer": (lambda folder: (folder / "recording.json").write_text('{"format_version": 7}'), "format version 7", ALL),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_every_command_names_the_file(command, folder, kind):
    damage, message, names = DAMAGE[kind]
    damage(folder)
    for name in names:
        code, output, errors = command(*arguments(name, folder))
        assert (code, output) == (2, "") and message in errors.splitlines()[-1], name


@pytest.mark.parametrize("content", [None, b"junk" * 9])
def test_a_forged_trace_is_never_read_as_nan(folder, content):
    forge(folder, TRACE, content)
    with pytest.raises(ProbeError, match=r"traces\.zarr/read_weights/c/0/0/0/0"):
        ntm_probe.load(folder).traces["read_weights"].load()


def test_record_traces_again_a_seed_that_has_lost_a_chunk(command, folder):
    (folder / TRACE).unlink()
    assert command(*arguments("record", folder))[0] == 0
    found, expected = (ntm_probe.load(one).traces["read_weights"] for one in (folder, FIXTURE))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_line_ends_that_git_changed_are_no_damage(folder):
    for path in folder.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    recording, original = ntm_probe.load(folder), ntm_probe.load(FIXTURE)
    assert recording.curves.equals(original.curves) and recording.traces["output"].equals(original.traces["output"])


@pytest.mark.parametrize("content", [b"", safetensors.numpy.save({"parameters": np.zeros(3)})])
def test_a_damaged_unfinished_seed_is_named(folder, content):
    (folder / ".seed-001").mkdir()
    (folder / ".seed-001" / "state.safetensors").write_bytes(content)
    with pytest.raises(ProbeError, match=r"state.safetensors is damaged.*train seed 1 from its start"):
        writing.load_state(folder, 1)
