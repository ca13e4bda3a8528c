import contextlib
import dataclasses

import pytest

import ntm_probe
from tests.pages import blocks

*FIRST_PART, SECOND_PART = blocks("tutorial.md")


def run(code, folder):
    names = {}
    with contextlib.chdir(folder):
        exec(code, names)
    return names


def test_the_tutorial_runs_and_finds_what_it_says(tmp_path):
    found = run("\n".join(FIRST_PART), tmp_path)
    assert found["agrees_with_own"] == pytest.approx(0.5, abs=0.05) and found["agrees_with_later"] > 0.95
    assert found["displaced"] > 35 and found["without_content"] < 3
    assert found["verdicts"]["verdict"].tolist() == ["supported", "refuted"]
    assert (tmp_path / "copy.png").exists() and (tmp_path / "copy.html").exists()


def test_its_second_part_finds_the_counter_of_the_published_seeds(published, tmp_path, monkeypatch):
    monkeypatch.setattr("ntm_probe.analysis.subspaces.untrained_twin", lambda *_: None)  # It is half of the time.
    assert len(SECOND_PART.splitlines()) < 20
    names = run(SECOND_PART.replace('"recordings/published', f'"{published.as_posix()}'), tmp_path)
    solved = names["found"].query("solved")
    seeds = solved[solved.direction == "clean-into-corrupted"].set_index("seed")
    assert len(seeds) == 8 and (seeds.restored >= 0.8).sum() >= 7
    assert solved[["answer_random", "random"]].max(axis=None) < 0.1
    assert set(solved.finding) == {"found"}
    assert names["effects"].effect.tolist() == pytest.approx([-1, -2, -3], abs=0.1)

    # To see a seed give more repeats than it was asked for, the episodes must last longer than they say.
    recording = names["recording"]
    asked = recording.task.sample(16, length=10, repeats=5)
    longer = asked.changed(repeats=9).input
    longer[:, :11] = asked.input[:, :11]
    episodes = dataclasses.replace(asked.changed(repeats=9), input=longer)
    for by in 1, 2:
        runs = (
            ntm_probe.run(recording.model(seed), episodes, names["steered"](5, 5 + by)[seed]) for seed in seeds.index
        )
        given = [names["repeats_given"](episodes, trace.logits.values) for trace in runs]
        assert sum((counts == 5 + by).mean() > 0.5 for counts in given) >= 7
