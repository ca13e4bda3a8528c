"""The search, the check and the diagnosis, on scripted models, whose algorithms are known."""

import importlib
import json
from functools import cache

import numpy as np
import pytest

import ntm_probe
from ntm_probe import ProbeError, Program
from ntm_probe.models.scripted import SCRIPTS, build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.programs.check import Scores, check_program, count_steps
from ntm_probe.programs.diagnosis import cause_of
from ntm_probe.programs.experiments import READ, Behaviour, Experiments, Trial
from ntm_probe.programs.network import Network
from ntm_probe.programs.outline import label_of, outline_of
from ntm_probe.programs.search.stages import find_and_check
from tests.networks import build_network

HEADER = 'INPUTS = {"data": 8, "delimiter": 1}\nOUTPUTS = {"data": 8}\n'
WAIT = """
def step(m):
    if m.data:
        m.writer.move(+1)
        m.writer.put(m.data)
    if m.blank:
        m.reader.move(+1)
    return m.reader.cell.data
"""
REWIND = """
def step(m):
    if m.data:
        m.writer.move(+1)
        m.writer.put(m.data, first=m.step == 0)
    if m.delimiter:
        m.reader.find(first=True)
        m.reader.move(-1)
    else:
        m.reader.move(+1)
    return m.reader.cell.data
"""
LINKS = """
def step(m):
    if m.data:
        m.writer.allocate()
        m.writer.put(m.data, first=m.step == 0)
    if m.previous.delimiter:
        m.reader.find(first=True)
    else:
        m.reader.follow_link()
    return m.reader.cell.data
"""
DESCEND = """
INPUTS = {"data": 8, "priority": 1, "delimiter": 1}
OUTPUTS = {"data": 8}

def step(m):
    if m.data:
        m.writer.move(+1)
        m.writer.put(m.data, priority=m.priority)
    elif m.blank:
        m.reader.find_largest("priority", below=9 if m.previous.delimiter else m.reader.cell.priority)
    return m.reader.cell.data
"""
LOOP = """
INPUTS = {"data": 8, "delimiter": 1, "repeats": 1}
OUTPUTS = {"data": 8, "end": 1}
READERS = 2

def start(m):
    m.left = 1

def step(m):
    reader, scout = m.readers
    if not m.blank:
        m.writer.move(+1)
        m.writer.add(m.data, first=m.step == 0, goto=m.delimiter)
    if m.delimiter:
        m.left = round(2.872 * m.repeats + 5.5)
        scout.find(first=True)
        reader.find(first=True)
        reader.move(-1)
    elif m.blank and scout.cell.goto:
        m.left -= 1
        reader.find(first=True)
        scout.find(first=True)
        scout.move(+1)
    elif m.blank:
        reader.move(+1)
        scout.move(+1)
    return "end" if m.left == 0 else reader.cell.data
"""


def scripted(name, seed=0, **settings):
    return build_script(f"scripted-{name}", ScriptSettings(**{"locations": 24} | settings), seed)


def experiments_on(model, task, seed):
    """Short episodes and a small memory keep these quick."""
    sizes = {"length": (2, 6)} if task == "copy" else {}
    episodes = ntm_probe.get_task(task).sample(120 if sizes else 60, seed, **sizes)
    phases = np.array([*episodes.task.phases, ""])[episodes.phase]
    return Network(model).experiment(episodes, 3, np.random.default_rng(seed)), phases


@cache
def checking(name):
    return experiments_on(scripted(name), "copy", seed=2)


def outline(source):
    return outline_of(Program(source), checking("wait")[0])


def found_for(model, task="copy"):
    return find_and_check(experiments_on(model, task, seed=1)[0], *experiments_on(model, task, seed=2))


@pytest.fixture
def few_episodes(monkeypatch):
    module = importlib.import_module("ntm_probe.programs.decompile")
    for name in "SEARCH_STEPS", "CHECK_STEPS", "FAR_STEPS":
        monkeypatch.setattr(module, name, 700)


@pytest.mark.parametrize(("name", "own"), [("wait", WAIT), ("rewind", REWIND)])
def test_a_noisy_script_gives_back_its_algorithm_whichever_way_it_runs(name, own):
    verdicts = [found_for(scripted(name, seed, noise=0.05)) for seed in (0, 1)]
    assert {verdict.wiring.direction for verdict in verdicts} == {1, -1}
    assert all(verdict.scores.faithful for verdict in verdicts)
    assert {outline(verdict.program.source) for verdict in verdicts} == {outline(HEADER + own)}


def test_programs_share_a_label_if_they_differ_only_in_details():
    details = [
        REWIND.replace(".put(", ".add("),
        REWIND.replace("move(+1)", "move(by=-1)").replace("move(-1)", "move(+1)"),
        REWIND.replace("first", "head"),
        REWIND.replace(
            "    return", "    if m.data and m.reader.cell.first and m.step:\n        m.give_up()\n    return"
        ),
        REWIND.replace("if m.delimiter", "if m.previous.delimiter").replace("        m.reader.move(-1)\n", ""),
    ]
    assert {outline(HEADER + source) for source in details} == {outline(HEADER + REWIND)}
    others = [WAIT, REWIND, LINKS, WAIT.replace("+1", "+2")]
    labels = [label_of(outline(HEADER + source)) for source in others]
    assert len(set(labels)) == 4 and [label.split("-")[0] for label in labels] == ["shift", "jump", "follow", "shift"]


def test_a_sort_that_wipes_what_it_has_read_is_told_from_one_that_descends():
    model = scripted("selection", confidence=1.0)
    episodes = ntm_probe.get_task("sort").sample(150, 0, items=6, top=5)
    searched, unseen = (
        Network(model).experiment(half, 3, np.random.default_rng(0)) for half in (episodes[:75], episodes[75:])
    )
    verdict = find_and_check(searched, unseen, np.where(unseen.scored, "output", ""))
    assert verdict.scores.faithful and label_of(outline_of(verdict.program, unseen)).startswith("select")
    descending = Program(DESCEND)
    scores = check_program(descending, unseen, np.where(unseen.scored, "output", "")).scores
    assert scores.agreement == 1 and not scores.faithful
    assert label_of(outline_of(descending, unseen)).startswith("descend")


def test_a_dnc_allocates_frees_and_follows_links_and_its_program_outlasts_its_rows():
    verdict = found_for(scripted("free", locations=10), SCRIPTS["scripted-free"].task)
    assert verdict.scores.faithful
    assert all(f".{action}()" in verdict.program.source for action in ("allocate", "free", "follow_link"))
    episodes = ntm_probe.get_task("copy-series").sample(2, problems=40)
    assert (verdict.program.run(episodes.input, episodes.shown, rows=10) == episodes.target)[episodes.scored].all()


@pytest.mark.parametrize("name", ["wait", "rewind", "links"])
def test_programs_that_all_copy_are_each_faithful_to_their_own_script_alone(name):
    programs = {"wait": WAIT, "rewind": REWIND, "links": LINKS}
    scores = {own: check_program(Program(HEADER + source), *checking(name)).scores for own, source in programs.items()}
    assert all(one.agreement == 1 for one in scores.values())
    assert [own for own, one in scores.items() if one.faithful] == [name]


@pytest.mark.parametrize(
    ("line", "mutation", "blamed"),
    [
        ("        m.reader.move(+1)", "        m.reader.find(step=m.step - m.length - 1)", "read head 0"),
        ("        m.writer.move(+1)", "        m.writer.look_up(m.step); m.writer.place = m.step", "write head 0"),
        ("        m.reader.move(-1)", "        pass", "read head 0"),
        ("return m.reader.cell.data", "return m.blank and m.recent(99)[m.step - m.length - 1]", "head 0"),
        ("return m.reader.cell.data", "return m.reader.cell.data if m.step % 2 else None", "the output"),
    ],
)
def test_a_change_of_one_line_fails_the_check_which_says_where(line, mutation, blamed):
    source = REWIND.replace("first=m.step == 0", "first=m.step == 0, step=m.step")
    source = source.replace("    if m.data:", "    m.length = len(m.recent(99))\n    if m.data:")
    assert check_program(Program(HEADER + source), *checking("rewind")).scores.faithful
    verdict = check_program(Program(HEADER + source.replace(line, mutation)), *checking("rewind"))
    assert not verdict.scores.faithful
    assert blamed in str(verdict.fault) or "a cell" in str(verdict.fault)


def test_what_is_counted_in_a_worked_trial():
    """The head is moved at step 1. After it come a right change, a wrong one, a right stay, a wrong one, and NaN."""
    nowhere, everywhere = np.zeros((1, 6, 1), int), np.ones((1, 6), bool)
    intact, changed = (
        Behaviour(np.reshape(bits, (1, 6, 1)), nowhere, nowhere) for bits in ([0] * 6, [1, 1, 0, 0, 1, 1])
    )
    seen = {"data": 1}, {"data": 1}, nowhere, everywhere, everywhere, np.array([6]), 8, False
    experiments = Experiments(*seen, intact, [Trial(READ, 0, 1, by=1)], changed)
    said = np.reshape([1, 1, 1, 0, 0, np.nan], (1, 6, 1))
    assert count_steps(experiments, [0], said, intact.output).sum(1).tolist() == [[5, 4, 2, 1, 2, 1]]


def test_each_bar_holds_and_no_change_at_all_is_not_faithful():
    bars = [0.95, 0.8, 0.8, 0.5]
    assert Scores(*bars).faithful and not Scores(1, np.nan, 1, 1).faithful
    assert not any(Scores(*(bars - 0.001 * one)).faithful for one in np.eye(4))


def test_networks_that_do_not_use_a_memory_get_no_faithful_program(few_episodes, published, monkeypatch):
    monkeypatch.setattr("ntm_probe.programs.search.stages.BUDGET", 2_000_000)
    assert not found_for(scripted("buffer")).scores.faithful
    assert not found_for(build_network("copy", {"locations": 24}, seed=0)).scores.faithful
    row = ntm_probe.decompile(published / "copy" / "lstm-matched", seeds=[0]).iloc[0]
    assert row.program is None and row.algorithm is None and not row.faithful


def test_the_diagnosis_names_the_counter_where_a_script_cannot_count(few_episodes):
    table = ntm_probe.decompile(scripted("loop"), "repeat-copy", check=LOOP, at={"length": 3, "repeats": [10, 14]})
    within, beyond = table.itertuples()
    assert within.errors == 0 and table.cause.isna()[0]
    assert (beyond.cause, beyond.errors_left, beyond.leaves_at) == ("counter", 0, 3 + 1 + 3 * 10)


def test_the_cause_is_the_smallest_set_of_parts_that_mends_the_network():
    alone = {"read head": 5, "write head": 45, "counter": 70}
    assert cause_of(alone | {"write head and counter": 2}, 100) == "write head and counter"
    assert cause_of(alone | {"write head": 8, "write head and counter": 2}, 100) == "write head"
    assert cause_of(alone | {"write head and counter": 40}, 100) == "write head"
    assert cause_of(alone | {"write head": 60, "write head and counter": 55}, 100) == "read head"
    assert cause_of({"read head": 60, "write head": 70, "read head and write head": 55}, 100) is None


def test_the_command_saves_programs_checks_them_and_spares_an_edited_one(few_episodes, command, tmp_path):
    ntm_probe.record("copy", "scripted-wait", seeds=1, episodes=0, out=tmp_path, set={"locations": 48}, name="waiter")
    recording, saved = tmp_path / "copy" / "waiter", tmp_path / "programs" / "seed-000.py"
    code, printed, _ = command("decompile", recording, "-o", saved.parent)
    assert code == 0 and "in 1 of 1 seeds" in printed and "program 100%" in printed
    episodes = ntm_probe.get_task("copy").sample(2, length=200)
    assert (Program.load(saved).run(episodes.input, episodes.shown) == episodes.target)[episodes.scored].all()

    saved.write_text(HEADER + REWIND)
    (row,) = json.loads(command("decompile", recording, "--check", saved, "--format", "json")[1])
    assert row["agreement"] == 1 and not row["faithful"] and row["algorithm"] is None
    code, _, error = command("decompile", recording, "-o", saved.parent)
    assert code and "was edited" in error and saved.read_text() == HEADER + REWIND


def test_a_program_for_other_channels_or_more_heads_is_refused():
    with pytest.raises(ProbeError, match="do not fit this task"):
        check_program(Program(LOOP), *checking("wait"))
    with pytest.raises(ProbeError, match="2 read heads"):
        check_program(Program(f"{HEADER}READERS = 2{WAIT}"), *checking("wait"))


def test_a_trained_seeds_program_is_short_and_exact_at_ten_times_its_training_size(trained_copy):
    (row,) = ntm_probe.decompile(trained_copy, seeds=[1001]).itertuples()
    assert row.faithful and row.program.count("\n") < 40
    episodes = ntm_probe.get_task("copy").sample(4, length=200)
    assert (Program(row.program).run(episodes.input, episodes.shown) == episodes.target)[episodes.scored].all()


def test_a_task_with_no_data_whose_channels_have_the_searchs_own_names(monkeypatch, own_registry):
    monkeypatch.setattr("ntm_probe.programs.search.stages.BUDGET", 1_000_000)

    @ntm_probe.register
    class Flags(ntm_probe.Task):
        name, inputs, outputs, data_bits = "flags", 3, 1, 0
        input_names = {0: "probe", 1: "last", 2: "cell0"}
        phases, training_sizes, test_sizes = ("all",), {"length": (3, 6)}, {"length": (6,)}

        def draw(self, rng, length):
            return {"flags": rng.integers(2, size=(len(length), length.max(), 3))}

        def lay_out(self, length, flags):
            channels = {channel: flags[..., channel] for channel in range(3)}
            return [ntm_probe.Phase("all", length, channels=channels, target=flags[..., :1])]

    episodes, network = Flags().sample(20, 0), Network(build_network("flags", {"locations": 8}, seed=0))
    experiments = network.experiment(episodes, 2, np.random.default_rng(0))
    verdict = find_and_check(experiments, experiments, np.where(episodes.scored, "all", ""))
    assert list(verdict.program.inputs) == ["probe", "last_channel", "cell0_channel"] and not verdict.scores.faithful


def test_a_memory_with_no_heads_is_refused_in_one_line(own_registry):
    @ntm_probe.register
    class Still(ntm_probe.Memory):
        name = "still"

        def step(self, controls, state, hook):
            return hook("read_vector", hook("memory", state["memory"])[:, :1])

    with pytest.raises(ProbeError, match=r"^the memory of .* has no read and write heads[^\n]*$"):
        ntm_probe.decompile(build_network("copy", {"memory": "still"}, seed=0), "copy")
