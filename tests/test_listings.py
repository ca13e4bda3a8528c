"""The program beside the network in the explorer."""

import pytest

import ntm_probe
from ntm_probe.analysis.model_sets import gather
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.programs.check import Fault, Scores
from ntm_probe.programs.results import Census, Decompiled
from ntm_probe.training.settings import resolve
from tests.pages import mine_source
from tests.test_show import page_data

ECHO = 'INPUTS = {"data": 8, "delimiter": 1}\nOUTPUTS = {"data": 8}\ndef step(m):\n    return m.latest\n'


@pytest.fixture(scope="module")
def waiter():
    return build_script("scripted-wait", ScriptSettings(locations=48), 0)


def listings(source, task="copy", **options):
    page = ntm_probe.show(source, task, at={"length": 6}, interactive=True, **options)
    return [run["listing"] for run in page_data(page.html)["runs"]]


def test_the_seeds_program_follows_the_steps_and_says_where_an_ablated_run_leaves_it(waiter):
    intact, ablated = listings(waiter, without="shift")
    assert (intact["title"], ablated["title"]) == ("The network's program", "The intact network's program")
    ran = ["\n".join(intact["lines"][line] for line in step) for step in intact["active"]]
    assert "m.reader.move" not in ran[2] and "m.reader.move" in ran[9] and "m.writer" in ran[2]
    assert "if m.blank" not in ran[2]
    assert ["gives the program's output" in note for note in intact["notes"]] == [False] * 7 + [True] * 6
    assert "departs from the program's" in ablated["notes"][8]


def test_a_users_program_is_checked_before_it_is_shown(waiter, tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    (listing,) = listings(waiter, program=tmp_path / "echo.py")
    assert listing["title"] == "NOT the network's program" and listing["active"][0] == [3]
    with pytest.raises(ntm_probe.ProbeError, match="only in the explorer"):
        ntm_probe.show(waiter, "copy", program=tmp_path / "echo.py")


def test_a_failed_search_shows_no_program(waiter, monkeypatch):
    attempt = Decompiled(0, True, program=ntm_probe.Program(ECHO), scores=Scores(1, 0, 1, 1), fault=Fault("moves"))
    monkeypatch.setattr("ntm_probe.reports.show.take_census", lambda *_, **__: Census("", "", [attempt], []))
    (listing,) = listings(waiter)
    assert listing["title"] == "No faithful program was found" and not listing["lines"]
    assert listings(waiter, program=False) == [None]


@pytest.mark.parametrize("name", ["stack-ff", "lstm"])
def test_a_model_with_no_heads_has_its_page_and_no_program(own_registry, name):
    exec(mine_source(), {"__name__": "__main__"})
    model = resolve("reverse", {"model": name, "units": 4}).build(0)
    solved = gather(model, "reverse", solved_below=1000)
    assert listings(solved, "reverse") == [None]
    with pytest.raises(ntm_probe.ProbeError, match=r"has no (memory|read and write heads)"):
        listings(solved, "reverse", program=ntm_probe.Program(ECHO))


def test_an_intervention_cannot_take_the_name_of_the_intact_run(waiter):
    with pytest.raises(ntm_probe.ProbeError, match="another name"):
        ntm_probe.show(waiter, "copy", interventions={"intact": [ntm_probe.Scale("read_vector", 0.5)]})
