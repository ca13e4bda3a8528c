"""The pages in Firefox, from a `file:` address. Playwright drives an ordinary Firefox through WebDriver BiDi."""

import shutil

import pandas as pd
import pytest

import ntm_probe

pytestmark = pytest.mark.browser

#: With no names to look up, Firefox fetches nothing for itself.
OFFLINE = {"network.dns.disabled": True}


def test_the_explorer_steps_and_a_table_is_saved(tmp_path):
    executable = shutil.which("firefox-esr") or shutil.which("firefox")
    if executable is None:
        pytest.skip("the pages are not tested in Firefox: put firefox-esr or firefox on PATH")
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    recording = ntm_probe.record("stack", "ntm-ff", out=tmp_path, set={"max_sequences": 8}, episodes=0, quiet=True)
    report = ntm_probe.report(recording, episodes=2, at={"pushes": 3}).save(tmp_path / "report.html")
    explorer = ntm_probe.show(recording, at={"pushes": 3}, interactive=True).save(tmp_path / "explorer.html")
    with playwright.sync_playwright() as driver:
        firefox = driver.firefox.launch(channel="moz-firefox", executable_path=executable, firefox_user_prefs=OFFLINE)
        tab = firefox.new_page()
        tab.goto(explorer.as_uri() + "#step=2")
        tab.wait_for_selector("body[data-ready]")
        tab.click("#forward")
        tab.keyboard.press("ArrowRight")
        assert tab.inner_text("#step-label").startswith("step 4 of 5") and "#step=4" in tab.evaluate("location.hash")

        tab.goto(report.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        with tab.expect_download() as download:
            tab.locator("a[download$='.csv']").first.click()
        assert pd.read_csv(download.value.path())["seed"].tolist() == [0]
