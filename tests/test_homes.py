"""A command goes on with its recording after the recipe has changed."""

import json
import shutil

import pytest

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.recording import writing
from ntm_probe.recording.cells import grid, open_cell
from ntm_probe.recording.homes import find_homes
from ntm_probe.tasks.copy import Copy

OLD = {"units": 8, "batch": 4, "max_sequences": 8, "validation_episodes": 2}
NEW = OLD | {"batch": 8, "clip": 1}


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """Does what `record` does before it trains, under a recipe. It gives each folder's name, batch and clip."""

    def run(recipe, vary=None, name=None, **changes):
        monkeypatch.setattr(Copy, "recipes", {"default": {"*": recipe}})
        cells, given = grid("copy", changes, vary or {}), [*changes, *(vary or {})]
        homes = find_homes(tmp_path / (name or ""), cells, given, is_named=bool(name))
        for home in homes:
            cell = open_cell(home.path, home.settings, None, None, None, home.chosen)
            cell.path.mkdir(exist_ok=True)
            writing.prepare(cell.path, cell.manifest)
        return [(home.path.name, home.settings.training.batch, home.settings.training.clip) for home in homes]

    return run


@pytest.mark.parametrize("command", [{}, {"batch": 4}, {"batch": 8}, {"heads": 2}, {"name": "mine", "units": 9}])
def test_the_same_command_finds_its_recording_and_keeps_its_settings(begin, command):
    first = begin(OLD, **command)
    assert begin(NEW, **command) == first and first[0][2] == 10


def test_another_command_gets_another_folder_and_todays_recipe(begin):
    begin(OLD)
    assert begin(NEW, batch=8) == [("ntm-lstm,batch=8", 8, 1)]
    assert begin(NEW, without="shift") == [("ntm-lstm,without=shift", 8, 1)]


def test_the_cells_of_a_grid_differ_only_in_what_is_varied(begin):
    begin(OLD)
    assert begin(NEW, vary={"units": [8, 9]}) == [("ntm-lstm", 4, 10), ("ntm-lstm,units=9", 4, 10)]


def test_a_choice_that_is_left_out_is_still_refused(begin):
    begin(OLD, name="mine", units=9)
    with pytest.raises(ProbeError, match="units is 9 there, not 8"):
        begin(OLD, name="mine")


def test_a_released_recording_takes_another_seed(published, tmp_path, monkeypatch, capsys):
    folder = tmp_path / "copy" / "ntm-lstm"
    shutil.copytree(published / "copy" / "ntm-lstm", folder, ignore=shutil.ignore_patterns("seed-00[1-9]"))
    stored = json.loads((folder / "recording.json").read_text())["settings"]
    monkeypatch.setattr(Copy, "recipes", {"default": {"*": NEW}})
    recording = ntm_probe.record("copy", seeds=2, out=tmp_path, workers=1)
    assert recording.seeds == [0, 1] and stored.items() <= recording.settings.flat().items()
    assert "keeps the settings that it was begun with" in capsys.readouterr().err
