"""Numbers and settings as people type them."""

import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.analysis.model_sets import gather
from ntm_probe.cli import options
from ntm_probe.cli.patch import read_steps
from ntm_probe.recording.cells import grid
from ntm_probe.recording.config import read_config
from ntm_probe.reports.export import cell_text
from ntm_probe.training.settings import resolve
from tests.networks import MODELS, TASKS

FIXTURE = Path(__file__).parent / "fixtures/format-1"


@given(st.integers(-(10**18), 10**18))
def test_a_whole_number_is_read_however_it_is_grouped(number):
    forms = str(number), f"{number:,}", f"{number:_}", f"{number:,}".replace(",", "\u202f").replace("-", "−")
    assert [options.whole(form) for form in forms] == [number] * 4


@pytest.mark.parametrize("task, model, recipe", list(itertools.product(TASKS, MODELS, ["default", "paper"])))
def test_every_value_that_settings_prints_can_be_set(task, model, recipe):
    table, named = ntm_probe.settings(task, model, recipe), {"model": model, "recipe": recipe}
    printed = {key: cell_text(value) for key, value in zip(table["key"], table["default"], strict=True)}
    assert resolve(task, named | printed) == resolve(task, named)


@pytest.mark.parametrize(
    "key, text, cause",
    [
        ("max_sequences", "30.000", "marks thousands"),
        ("max_sequences", "30,00", "comma"),
        ("learning_rate", "0,003", "comma"),
        ("clip", "1,5", "comma"),
    ],
)
def test_an_ambiguous_number_is_refused(key, text, cause):
    with pytest.raises(ProbeError, match=f"{key}.*{cause}"):
        resolve("copy", {key: text})


@pytest.mark.parametrize(
    "read",
    [
        lambda: options.lists(["max_sequences=100,000"]),
        lambda: options.lists(["learning_rate=0,001"]),
        lambda: options.sizes(["length=1,020"]),
        lambda: read_steps("1,000"),
    ],
)
def test_a_list_refuses_a_piece_with_a_leading_zero(read):
    with pytest.raises(ProbeError, match="leading zero"):
        read()


def test_a_comma_that_could_be_meant_either_way_is_echoed(command, capsys):
    code, _, notes = command("evaluate", FIXTURE, "--at", "length=2,100", "--episodes", 1)
    assert not code and "length=2,100 was read as 2 values: 2 and 100." in notes
    with options.echoing():
        assert options.assignments(["locations=64,128"]) == {"locations": "64,128"}
    assert "locations=64,128 was read as one number" in capsys.readouterr().err
    assert "was read" not in command("evaluate", FIXTURE, "--at", "length=2,10", "--episodes", 1)[2]


@pytest.mark.parametrize("checkpoint", ["2e2", "200.0", 2e2])
def test_a_checkpoint_is_a_number_like_any_other(checkpoint):
    model_set = gather(ntm_probe.load(FIXTURE), checkpoint=checkpoint)
    assert [member.sequences for member in model_set.members] == [200]


@pytest.mark.parametrize("other", ["read_heads", "write_heads"])
@pytest.mark.parametrize("order", [1, -1])
def test_heads_beside_another_count_is_refused(other, order, tmp_path):
    pairs = [("heads", 4), (other, 1)][::order]
    (tmp_path / "a.toml").write_text("".join(f"{key} = {value}\n" for key, value in pairs))
    for read in (
        lambda: resolve("copy", dict(pairs)),
        lambda: read_config(tmp_path / "a.toml"),
        lambda: grid("copy", dict(pairs[:1]), {pairs[1][0]: [pairs[1][1]]}),
    ):
        with pytest.raises(ProbeError, match=f"heads is 4 but {other} is 1"):
            read()


def test_heads_may_agree_and_an_argument_may_override_a_file(tmp_path):
    assert resolve("copy", {"heads": "2", "read_heads": 2}).flat()["write_heads"] == 2
    (tmp_path / "a.toml").write_text("heads = 4\n")
    values = resolve("copy", read_config(tmp_path / "a.toml") | {"read_heads": 1}).flat()
    assert (values["read_heads"], values["write_heads"]) == (1, 4)


def test_one_key_in_two_spellings_is_refused():
    with pytest.raises(ProbeError, match="max_shift is given twice"):
        resolve("copy", {"max-shift": 2, "max_shift": 3})
