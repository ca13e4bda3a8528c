"""`test -o` keeps one recording's results in a place, and loses no file of the user's."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def save(command, tmp_path):
    def run(output, claim="copy-array", name="first"):
        recording = shutil.copytree(FIXTURE, tmp_path / name, dirs_exist_ok=True)
        return command("test", recording, claim, "--episodes", 2, "-o", tmp_path / "out" / output)

    (tmp_path / "out").mkdir()
    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_each_file_names_its_recording(save, tmp_path):
    assert save("a.svg", name="první")[0] == 0
    out = tmp_path / "out"
    for table in "a-verdicts.csv", "a-seeds.csv":
        assert set(pd.read_csv(out / table)["recording"]) == {"první"}
    assert xr.load_dataset(out / "a-copy-array.nc").attrs["recording"] == "první"
    assert all("první" in (out / figure).read_text("utf-8") for figure in ("a.svg", "a-copy-array.svg"))


@pytest.mark.parametrize("output", ["", "a.png"])
def test_another_recordings_results_are_neither_mixed_nor_lost(save, tmp_path, output):
    assert save(output)[0] == 0
    before = contents(tmp_path / "out")
    code, printed, errors = save(output, "copy-rewind", name="second")
    assert (code, printed) == (2, "") and "another recording, copy/first" in errors
    assert contents(tmp_path / "out") == before
    for path in (tmp_path / "out").glob("[!.]*"):
        path.unlink()
    assert save(output, name="second")[0] == 0


@pytest.mark.parametrize(
    ("output", "own"), [("", "seeds.csv"), ("", "overview.png"), ("", "copy-array.nc"), ("a.png", "a-verdicts.csv")]
)
def test_a_users_own_file_is_not_lost(save, tmp_path, output, own):
    (tmp_path / "out" / own).write_text("mine")
    code, printed, errors = save(output)
    assert (code, printed) == (2, "") and own in errors and contents(tmp_path / "out") == {own: b"mine"}


def test_a_second_run_replaces_the_first_unless_the_user_has_edited_it(save, tmp_path):
    out = tmp_path / "out"
    (out / "notes.txt").write_text("mine")
    assert save("")[0] == save("", "copy-rewind")[0] == 0
    names = {"notes.txt", "overview.png", "verdicts.csv", "seeds.csv", "copy-rewind.nc", "copy-rewind.png"}
    assert {path.name for path in out.glob("[!.]*")} == names
    (out / "seeds.csv").write_text((out / "seeds.csv").read_text() + "my remark\n")
    assert save("")[0] == 2 and "my remark" in (out / "seeds.csv").read_text()
