"""Users' things by name: registering, importing, and recordings whose code is missing or has changed."""

import json
import pickle
import sys

import pytest

import ntm_probe
from ntm_probe import ProbeError, registry
from ntm_probe.training.settings import resolve
from tests.clusters import ANY_PORT
from tests.pages import write_mine

ECHO = """
import ntm_probe
from ntm_probe.tasks.task import random_bits

@ntm_probe.register
class Echo(ntm_probe.Task):
    inputs = outputs = data_bits = 2
    phases, training_sizes = ("input", "output"), {"length": (1, 3)}

    def draw(self, rng, length):
        return {"vectors": random_bits(rng, length, 2)}

    def lay_out(self, length, vectors):
        return [ntm_probe.Phase("input", length, bits=vectors), ntm_probe.Phase("output", length, target=vectors)]
"""
TINY = ["--set", "max_sequences=8", "--episodes", "2", "--workers", "1"]

pytestmark = pytest.mark.usefixtures("own_registry")


def forget_imports():
    for kind, things in registry._registered.items():
        registry._registered[kind] = {name: thing for name, thing in things.items() if registry.is_built_in(thing)}
    for name in [name for name in sys.modules if name.startswith("ntm_probe_import_")]:
        del sys.modules[name]


def one_line(result):
    code, out, err = result
    assert code == 2 and not out and err.startswith("error: ") and err.count("\n") == 1
    return err


@pytest.mark.parametrize("file", ["mine.py", "queue.py", "my tasks (1).py", "a.b.PY"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_is_imported_whatever_it_is_called(tmp_path, command, file, encoding):
    (tmp_path / file).write_text(ECHO, encoding, newline="\r\n")
    code, out, _ = command("settings", "Echo", "--import", tmp_path / file, "--import", tmp_path / file)
    assert code == 0 and "max_sequences" in out
    assert hasattr(sys.modules["queue"], "Queue")


def test_a_module_is_found_in_the_working_directory(tmp_path, command, monkeypatch):
    (tmp_path / "echo_things.py").write_text(ECHO)
    monkeypatch.chdir(tmp_path)
    assert command("settings", "echo", "--import", "echo_things")[0] == 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1\nimport no_such_library", "No module named 'no_such_library' (mine.py, line 2)"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (
            ECHO.replace("    inputs =", '    name = "Repeat_Copy"\n    inputs ='),
            "'Repeat_Copy' is taken, by RepeatCopy",
        ),
        (ECHO.replace("    inputs =", '    name = "../up"\n    inputs ='), "needs a `name`"),
        (ECHO.replace("def draw", "def drew"), "does not define draw"),
        ("import ntm_probe\nntm_probe.register(dict)", "only a Task"),
        (None, "no such file"),
    ],
)
def test_a_file_that_fails_to_import_gets_one_line(tmp_path, command, source, cause):
    if source:
        (tmp_path / "mine.py").write_text(source)
    assert cause in one_line(command("settings", "copy", "--import", tmp_path / "mine.py"))


def test_a_cell_can_be_run_twice_but_two_files_cannot_share_a_name(tmp_path):
    cell = {"__name__": "__main__"}
    for _ in range(2):
        exec(ECHO, cell)
        assert type(ntm_probe.get_task("echo")) is cell["Echo"]
    (tmp_path / "other.py").write_text(ECHO)
    with pytest.raises(ProbeError, match="'echo' is taken"):
        registry.import_code(str(tmp_path / "other.py"))


@pytest.mark.parametrize("value", ["echo_package", "echo_package:Echo"])
def test_an_installed_package_registers_through_its_entry_point(tmp_path, monkeypatch, value):
    (tmp_path / "echo_package.py").write_text(ECHO.replace("@ntm_probe.register", "") if ":" in value else ECHO)
    (info := tmp_path / "echo_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: echo-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[ntm_probe]\necho = {value}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "echo_package", raising=False)
    registry._load_entry_points.cache_clear()
    assert ntm_probe.get_task("echo").inputs == 2


def test_every_command_takes_import(command):
    from ntm_probe.cli.main import COMMANDS

    assert all("--import" in command(name, "--help")[1] for name in COMMANDS)


def test_a_users_task_trains_in_the_kernel_and_outlives_its_code(tmp_path, command):
    (file := tmp_path / "mine.py").write_text(ECHO)
    path = tmp_path / "echo" / "ntm-lstm"
    code, _, err = command("record", "echo", "--import", file, "--out", tmp_path, *TINY, "--name", "ntm-lstm")
    assert code == 0 and "No seed of ntm-lstm solved echo" in err and "--set max_sequences=32" in err
    assert f"--import {file}" in err.partition("Next:")[2]
    assert "mine" not in (path / "recording.json").read_text()

    forget_imports()
    recording = ntm_probe.load(path)
    assert recording.provenance["engine"].tolist() == ["fused"] and len(recording.curves) == 2
    assert recording.traces["read_weights"].attrs["range"] == "distribution"
    assert command("summary", path, "-o", tmp_path / "curves.png")[0] == 0 and "echo" in recording._repr_html_()
    for name in ("evaluate", "ablate", "patch", "test", "show", "report"):
        assert "the task 'echo'" in (error := one_line(command(name, path))) and "--import" in error

    for old, new in ("target=vectors", "target=1 - vectors"), ("(1, 3)", "(1, 4)"):
        forget_imports()
        file.write_text(ECHO.replace(old, new) + "\n" * len(new))
        assert "has changed" in one_line(command("evaluate", path, "--import", file))
        again = ["record", "echo", "--import", file, "--out", tmp_path, *TINY, "--name", "ntm-lstm", "--seeds", 2]
        assert "has changed" in one_line(command(*again))


def test_a_recording_cannot_name_code_to_run(tmp_path, command, monkeypatch):
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    path = ntm_probe.record("copy", "scripted-wait", episodes=0, workers=1, quiet=True).path
    manifest = json.loads((path / "recording.json").read_text())
    for key in ("task", "model"):
        for name in ("planted", "planted.py", "scripted-planted"):
            settings = manifest["settings"] | {key: name}
            (path / "recording.json").write_text(json.dumps(manifest | {"settings": settings}))
            one_line(command("evaluate", path))
    assert not (tmp_path / "ran").exists()


def test_a_users_lazy_imports_travel_with_the_code_before_they_are_used(tmp_path):
    (tmp_path / "not_yet_imported.py").write_text("ANSWER = 42")
    unused = "\n    def answer(self):\n        return ANSWER\n"
    (tmp_path / "mine.py").write_text("lazy from not_yet_imported import ANSWER\n" + ECHO + unused)
    registry.import_code(str(tmp_path / "mine.py"))
    assert pickle.loads(pickle.dumps(resolve("echo"))).task.answer() == 42


def test_a_users_annotations_need_not_be_defined_at_run_time(tmp_path):
    source = """
import ntm_probe, torch

@ntm_probe.register
class Plain(ntm_probe.Network):
    def __init__(self, wiring: OnlyForMypy, units: int = 3):
        super().__init__(wiring, units, torch.nn.Linear(wiring.inputs, units))

    def think(self, seen: OnlyForMypy, reads, state):
        return {"controller": self.layers(seen)}
"""
    (tmp_path / "mine.py").write_text(source)
    registry.import_code(str(tmp_path / "mine.py"))
    settings = pickle.loads(pickle.dumps(resolve("copy", {"model": "ntm-plain", "units": 5})))
    assert settings.build(0).shapes["controller"] == (5,)


def test_code_that_cannot_be_sent_to_a_worker_gets_one_line(tmp_path, command):
    (tmp_path / "mine.py").write_text(f"import threading\n{ECHO}\n    lock = threading.Lock()\n")
    error = one_line(command("record", "echo", "--import", tmp_path / "mine.py", "--out", tmp_path / "out", *TINY))
    assert "cannot be sent to a worker" in error and "lock" in error and not (tmp_path / "out").exists()


def test_workers_on_a_cluster_need_no_copy_of_the_file(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=ANY_PORT
    ) as cluster:
        registry.import_code(str(file := write_mine(tmp_path)))
        file.unlink()
        options = {"set": {"max_sequences": 8, "units": 5}, "episodes": 1, "out": tmp_path, "quiet": True}
        recording = ntm_probe.record("reverse", "stack-gru", scheduler=cluster.scheduler_address, **options)
    assert recording.traces["action"].sizes["move"] == 3 and recording.model(0).shapes["controller"] == (5,)
