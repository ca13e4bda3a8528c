"""`ntm_probe test` as users run it: on recordings, over checkpoints, and with its figures and data."""

import json

import pandas as pd
import pytest
import xarray as xr

import ntm_probe
from tests.claim_cases.case import of_the_ntm


def test_a_trained_copy_model_keeps_an_array(command, trained_copy):
    code, out, _ = command("test", trained_copy.path, "--format", "json")
    rows = {row["claim"]: row for row in json.loads(out)}
    assert code == 0 and list(rows) == list(of_the_ntm("copy"))
    assert rows["copy-array"]["mechanisms"] == "array 3" and rows["copy-array"]["verdict"] == "inconclusive"
    assert not any("other" in row["mechanisms"] for row in rows.values())


def test_a_stricter_bar_leaves_seeds_out_unless_all_are_asked_for(command, trained_copy):
    strict = ["test", trained_copy.path, "copy-array", "--solved-below", "1e-30"]
    _, out, err = command(*strict)
    assert "No seed solved" in out and "seeds 1001, 1002, 1003" in err
    assert "3 of 3 seeds support it" in command(*strict, "--all-seeds")[1]


def test_the_array_forms_during_training(command, trained_copy, tmp_path):
    code, out, _ = command(
        "test", trained_copy.path, "copy-array", "--checkpoint", "all", "-o", tmp_path / "formed.svg"
    )
    seeds = pd.read_csv(tmp_path / "formed-seeds.csv").groupby("seed")
    assert code == 0 and "sequences" in out and (seeds["sequences"].first() == 0).all()
    assert (seeds["score"].first().abs() < 0.1).all() and (seeds["score"].last() > 0.9).all()
    verdicts = pd.read_csv(tmp_path / "formed-verdicts.csv")
    assert set(verdicts["seeds"] + verdicts["untested"]) == {3} and verdicts["seeds"].iloc[[0, -1]].tolist() == [0, 3]
    assert "read 0: mode" in (tmp_path / "formed.svg").read_text()

    untrained = ntm_probe.test(trained_copy, "copy-array", checkpoint=0).iloc[0]
    assert (untrained.sequences, untrained.mechanisms) == (0, "fails-task 3")


@pytest.mark.parametrize(("task", "model"), [("copy", "wait"), ("repeat-copy", "loop"), ("recall", "pairs")])
def test_figures_and_data_are_saved(command, quick_scripts, tmp_path, task, model):
    recording = ntm_probe.record(
        task, model=f"scripted-{model}", seeds=1, out=tmp_path, episodes=0, set={"locations": 32}, quiet=True
    )
    assert command("test", recording.path, "--episodes", 8, "-o", tmp_path / "out")[0] == 0
    seeds = pd.read_csv(tmp_path / "out/seeds.csv").set_index("claim")
    for claim in of_the_ntm(task):
        assert (tmp_path / f"out/{claim}.png").read_bytes().startswith(b"\x89PNG")
        measured = xr.load_dataset(tmp_path / f"out/{claim}.nc").sel(seed=0)
        assert ntm_probe.claims_about(task)[claim].judge(measured).mechanism == seeds.loc[claim, "mechanism"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["copy-aray"], "did you mean 'copy-array'"), (["-o", "out.jpg"], ".png"), (["--checkpoint", "7"], "7")],
)
def test_bad_input_gets_one_line(command, trained_copy, arguments, message):
    code, out, err = command("test", trained_copy.path, *arguments)
    assert code == 2 and not out and message in err and err.count("\n") == 1
