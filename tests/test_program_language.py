import pickle
import subprocess
import sys

import numpy as np
import pytest

import ntm_probe
from ntm_probe import ProbeError, Program
from ntm_probe.programs import program as interpreter

HEADER = 'INPUTS = {"data": 2, "flag": 1, "number": 1}\nOUTPUTS = {"data": 2, "end": 1}\n'
INPUT = np.array([[0, 1, 0, 0.3], [1, 1, 0, -0.5], [1, 0, 0, 0.9], [0, 0, 1, 0], [0, 0, 0, 0]])
SHOWN = np.array([True, True, True, False, False])
STORE = "if m.data: m.writer.move(1); m.writer.put(m.data, number=m.number, odd=m.step == 1)\n"
LINKED = "if m.data: m.writer.allocate(); m.writer.put(m.data, step=m.step)\n"
REWRITE = "if m.flag: m.writer.find(step=1); m.writer.put((0, 0))\n"
NOTHING = [np.nan] * 3


def program(body, start="pass"):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return Program(f"{HEADER}def start(m):\n    {start}\ndef step(m):\n{lines}")


@pytest.mark.parametrize(
    ("body", "last_output"),
    [
        (STORE + "m.reader.find(odd=False); return m.reader.cell.data", [0, 1, 0]),
        (STORE + "m.reader.find_newest(odd=False); return m.reader.cell.data", [1, 0, 0]),
        (STORE + "m.reader.find(odd=True); m.reader.move(-1); return m.reader.cell.data", [0, 1, 0]),
        (STORE + "m.reader.find(odd=7); m.reader.move(1); return m.reader.cell.data", NOTHING),
        (STORE + "m.reader.find_largest('number'); return m.reader.cell.data", [1, 0, 0]),
        (STORE + "m.reader.find_largest('number', below=0.9); return m.reader.cell.data", [0, 1, 0]),
        (STORE + "m.reader.find_largest('number', rank=3); return m.reader.cell.data", [1, 1, 0]),
        (STORE + "m.reader.find_largest('number', rank=4); return m.reader.cell.data", NOTHING),
        (STORE + "m.reader.find_smallest('number'); return m.reader.cell.data", [1, 1, 0]),
        (STORE + "m.reader.find_smallest('number', above=0.5); return m.reader.cell.data", [1, 0, 0]),
        (STORE + "m.reader.go_to(m.writer); return inverted(m.reader.cell.data)", [0, 1, 0]),
        (STORE + "m.reader.go_to(m.writer); m.reader.blur(); return m.reader.cell.data", NOTHING),
        (STORE + "return m.reader.cell.data", NOTHING),
        ("if m.data: m.writer.put(m.data)\nreturn m.reader.cell.data", [1, 0, 0]),
        ("if m.data: m.writer.add(m.data)\nreturn m.reader.cell.data", NOTHING),
        ("m.writer.add(seen=1, marked=m.flag)\nreturn m.reader.cell.seen / 10, m.reader.cell.marked", [0.5, 1, 0]),
        ("m.writer.look_up(m.data); m.writer.add(seen=1)\nreturn m.writer.cell.seen / 10", [0.2, 0, 0]),
        ("return m.step and xor(*m.recent(2))", [0, 1, 0]),
        ("return agreed(m.latest, m.previous.previous.data)", [1, 0, 0]),
        ("return agreed(*m.recent(2))", NOTHING),
        ("return 'end' if m.blank and m.previous.flag else None", [0, 0, 1]),
        (LINKED + "m.reader.find(step=0); m.reader.follow_link(); return m.reader.cell.data", [1, 1, 0]),
        (LINKED + "m.reader.find(step=1); m.reader.follow_link(backward=True); return m.reader.cell.data", [0, 1, 0]),
        (LINKED + "m.reader.find(step=2); m.reader.follow_link(); return m.reader.cell.data", NOTHING),
        (LINKED + "m.reader.find(step=0); m.reader.move(1); return m.reader.cell.data", NOTHING),
        (LINKED + REWRITE + "m.reader.find(step=0); m.reader.follow_link(); return m.reader.cell.data", NOTHING),
        (LINKED + REWRITE + "m.reader.find(step=2); m.reader.follow_link(); return m.reader.cell.data", [0, 0, 0]),
        ("return m.earliest", [0, 1, 0]),
        ("return m.window(3) == ((1, 0), None, None), m.recent(1) == ((1, 0),)", [1, 1, 0]),
        ("if m.flag: m.give_up()\nreturn [1, 1]", NOTHING),
    ],
)
def test_worked_programs(body, last_output):
    np.testing.assert_array_equal(program(body).run([INPUT], [SHOWN])[0, -1], last_output)


def test_a_limited_memory_is_a_circle():
    wrapping = program(STORE + "m.reader.find(odd=False); return m.reader.cell.data")
    assert wrapping.run([INPUT], [SHOWN], rows=2)[0, -1].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("freeing", "rows"),
    [("pass", [0, 1, None, None, None]), ("0 < m.step < 3 and m.writer.free()", [0, 1, 1, 1, None])],
)
def test_a_full_memory_allocates_only_what_was_freed(freeing, rows):
    steps = program(f"m.writer.allocate(); m.writer.put(m.data); {freeing}").trace(INPUT, SHOWN, rows=2)
    assert [step.writers[0] for step in steps] == rows


def test_a_trace_has_the_lines_the_heads_and_the_variables():
    body = "if m.data:\n    m.writer.move(-1)\n    m.writer.put(m.data)\nelse:\n    m.reader.blur()\n    m.count += 1"
    steps = program(body, start="m.count = 0").trace(INPUT, SHOWN)
    assert [step.lines for step in steps] == [(6, 7, 8)] * 3 + [(6, 10, 11)] * 2
    assert [(*step.writers, *step.wrote) for step in steps] == [(-1, 1), (-2, 1), (-3, 1), (-3, 0), (-3, 0)]
    assert [(*step.readers, step.variables["count"]) for step in steps[2:]] == [(0, 0), (None, 1), (None, 2)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return (", "line 6: SyntaxError"),
        ("return 1 / (3 - m.step) and None", "line 6, at step 3: ZeroDivisionError"),
        ("return m.delimiter", "m has no delimiter"),
        ("raise SystemExit('a\\nb')", "SystemExit: a b"),
        ("return step(m)", "RecursionError"),
        ("while True:\n    try: pass\n    except Exception: pass", "never ends"),
        ("import itertools\nreturn [0 for _ in itertools.count() if False]", "never ends"),
        ("return 1, 1, 1, 1", "return up to 3 numbers"),
        ("return 2", "from 0 to 1"),
        ("return 'stop'", "a name in OUTPUTS"),
        ("return {}", "a dict"),
    ],
)
def test_a_faulty_program_gets_one_line(body, message, monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_STEP_SECONDS", 0.05)
    with pytest.raises(ProbeError, match=message) as error:
        program(body).run([INPUT], [SHOWN])
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (HEADER, "no function step"),
        ("def step(m): pass", "INPUTS ="),
        ('INPUTS = OUTPUTS = {"reader": 1}\ndef step(m): pass', "another name"),
        (HEADER + "READERS = 0\ndef step(m): pass", "READERS"),
    ],
)
def test_what_is_no_program_is_refused(source, message):
    with pytest.raises(ProbeError, match=message):
        Program(source)


def test_inputs_of_another_shape_are_refused():
    episodes = ntm_probe.get_task("copy").sample(2)
    with pytest.raises(ProbeError, match="4 channels"):
        program("pass").run(episodes.input, episodes.shown)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_loads_as_people_save_it(tmp_path, encoding):
    source = program("return m.data  # γ").source
    (tmp_path / "mine.py").write_bytes(source.replace("\n", "\r\n").encode(encoding))
    assert pickle.loads(pickle.dumps(Program.load(tmp_path / "mine.py"))).source == source


def test_a_program_needs_no_pytorch():
    script = f"import sys, ntm_probe; ntm_probe.Program({program('pass').source!r}).run([[[0] * 4]], [[0]]); "
    subprocess.run([sys.executable, "-c", script + "assert 'torch' not in sys.modules"], check=True)
