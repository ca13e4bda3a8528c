"""The command line as people type it, and its reference page."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from ntm_probe import ProbeError
from ntm_probe.analysis import limits, sizes
from ntm_probe.cli.main import app
from ntm_probe.recording import cells, config
from ntm_probe.recording.record import MAX_SEEDS
from ntm_probe.tasks import task

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
PAGE = (Path(__file__).parents[1] / "docs" / "commands.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## `?(.*?)`?\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
COMMANDS = typer.main.get_command(app).commands


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def first_column(section):
    return " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_page_has_exactly_a_commands_arguments_and_options(name):
    own, shared = first_column(SECTIONS[name]), " ".join(re.findall(r"^Shared: (.*?)\.$", SECTIONS[name], re.M | re.S))
    taken = {word for parameter in COMMANDS[name].params for word in [*parameter.opts, *parameter.secondary_opts]}
    assert options_in(f"{own} --import {shared.replace('`-o`', '-o --output')}") == options_in(" ".join(taken))
    assert options_in(shared) <= options_in(first_column(SECTIONS["Shared options"]))
    for argument in (parameter for parameter in COMMANDS[name].params if not parameter.opts[0].startswith("-")):
        assert f"`{argument.metavar.strip('[].')}" in own


def test_the_page_states_the_limits_that_hold():
    modules = limits, sizes, cells, task
    stated = [value for module in modules for name, value in vars(module).items() if name.startswith("MAX_")]
    assert {f"{value:,}" for value in [*stated, MAX_SEEDS]} <= set(re.findall(r"\d+(?:,\d+)*", SECTIONS["Limits"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
def test_settings_in_any_encoding_that_an_editor_saves(tmp_path, encoding):
    (tmp_path / "설 정.toml").write_bytes('# 설정\r\nModel = "NTM_FF"\r\nlearning-rate = 1e-3'.encode(encoding))
    assert config.read_config(tmp_path / "설 정.toml") == {"model": "NTM_FF", "learning_rate": 0.001}


@pytest.mark.parametrize(
    ("text", "message"),
    [("units = 3\nmodel = ntm-ff", "line 2.*'model = ntm-ff'"), ("seeds = 10", "seeds, which is an option of record")],
)
def test_a_faulty_line_of_settings_is_shown(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(ProbeError, match=message):
        config.read_config(tmp_path / "a.toml")


@pytest.mark.parametrize(
    "name", ["..", " ..", "/a", "a/../..", "a\\..\\b", "C:b", "", "a\0", "가" * 86, "recording.json"]
)
def test_a_name_is_one_folder_inside_out(command, tmp_path, name):
    code, _, errors = command("record", "copy", "--out", tmp_path / "out", "--name", name)
    assert (code, errors.count("\n")) == (2, 1) and "name" in errors and not list(tmp_path.iterdir())


def test_out_must_be_a_folder(command, tmp_path):
    (tmp_path / "file").touch()
    code, _, errors = command("record", "copy", "--out", tmp_path / "file" / "out")
    assert code == 2 and "file' is not a folder" in errors


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("evaluate --at Length=1e1 --episodes 2e1", "evaluate --at length=10 --episodes 20"),
        ("ablate Read_Shift,sharpen --at length=2", "ablate read-shift sharpen --at length=2"),
        ("patch Memory,read-weights --at length=1", "patch memory read_weights --at length=1"),
        ("test Copy_Array,copy-rewind", "test copy-array copy-rewind"),
    ],
)
def test_names_and_numbers_as_people_type_them(command, tmp_path, typed, plain):
    folder = shutil.copytree(FIXTURE, tmp_path / "내 기록 [1]")
    found, expected = (
        command(line.split()[0], path, *line.split()[1:], "--format", format)
        for line, path, format in [(typed, f"{folder}/", "JSON"), (plain, FIXTURE, "json")]
    )
    assert found[:2] == expected[:2] and json.loads(found[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--episodes 1.5", "expected a whole number"),
        ("--at length=1.55e1", "expected a whole number"),
        ("--set locations=16 --set Locations=32", "locations is given twice"),
    ],
)
def test_nothing_is_rounded_or_dropped_in_silence(command, options, message):
    code, _, errors = command("evaluate", FIXTURE, *options.split())
    assert code == 2 and message in errors


def test_output_to_a_file_is_utf_8_whatever_the_locale():
    program = [sys.executable, "-m", "ntm_probe", "settings", "copy"]
    assert "β₂" in subprocess.check_output(program, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()
