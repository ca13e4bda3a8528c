import pytest

from tests.pages import run_page


def test_the_tutorial_runs_and_finds_what_it_says(tmp_path):
    found = run_page("tutorial.md", tmp_path)
    assert found["agrees_with_own"] == pytest.approx(0.5, abs=0.05) and found["agrees_with_later"] > 0.95
    assert found["displaced"] > 35 and found["without_content"] < 3
    assert found["verdicts"]["verdict"].tolist() == ["supported", "refuted"]
    assert (tmp_path / "copy.png").exists() and (tmp_path / "copy.html").exists()
