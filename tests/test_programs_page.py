from tests.pages import run_page


def test_the_page_runs_as_printed(tmp_path):
    names = run_page("programs.md", tmp_path)
    assert names["census"].seeds[0].faithful and "find" not in names["program"].source
