"""The pages in Firefox, from a `file:` address. It is driven through Marionette, its own protocol for WebDriver."""

import json
import shutil
import socket
import subprocess
import time

import pandas as pd
import pytest

import ntm_probe

pytestmark = pytest.mark.browser

ARROW_RIGHT = "\ue014"


def wait_for(find):
    for _ in range(1200):
        if found := find():
            return found
        time.sleep(0.1)
    raise TimeoutError("Firefox did not answer")


@pytest.fixture
def firefox(tmp_path):
    """Sends one WebDriver command to a headless Firefox that looks up no names, and saves files in `saved`."""
    executable = shutil.which("firefox-esr") or shutil.which("firefox")
    if executable is None:
        pytest.skip("the pages are not tested in Firefox: put firefox-esr or firefox on PATH")
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path / "saved"),
    }
    (tmp_path / "saved").mkdir()
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(one)[1:-1]});\n" for one in preferences.items()))
    process = subprocess.Popen([executable, "--headless", "--marionette", "--no-remote", "--profile", profile])
    try:
        port = wait_for(lambda: "".join(file.read_text() for file in profile.glob("MarionetteActivePort")))
        with socket.create_connection(("127.0.0.1", int(port)), 120) as connection, connection.makefile("rb") as stream:

            def receive():
                return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":")))))

            def send(command, **arguments):
                message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
                connection.sendall(b"%d:%s" % (len(message), message))
                *_, error, result = receive()
                assert not error, error
                return result.get("value") if result else None

            receive()  # Its greeting.
            send("NewSession", timeouts={"implicit": 60_000})
            yield send
    finally:
        process.terminate()
        process.wait()


def test_the_explorer_steps_and_a_table_is_saved(firefox, tmp_path):
    def find(selector):
        return next(iter(firefox("FindElement", using="css selector", value=f"body[data-ready] {selector}").values()))

    recording = ntm_probe.record("stack", "ntm-ff", out=tmp_path, set={"max_sequences": 8}, episodes=0, quiet=True)
    explorer = ntm_probe.show(recording, at={"pushes": 3}, interactive=True).save(tmp_path / "explorer.html")
    firefox("Navigate", url=explorer.as_uri() + "#step=2")
    firefox("ElementClick", id=find("#forward"))
    firefox("ElementSendKeys", id=find("#forward"), text=ARROW_RIGHT)
    assert firefox("GetElementText", id=find("#step-label")).startswith("step 4 of 5")
    assert "#step=4" in firefox("GetCurrentURL") and firefox("GetElementText", id=find(".story"))

    firefox("Navigate", url=ntm_probe.report(recording, episodes=2).save(tmp_path / "report.html").as_uri())
    firefox(
        "ExecuteScript", script="for (const fold of document.querySelectorAll('details')) fold.open = true", args=[]
    )
    firefox("ElementClick", id=find("a[download='stack-learning.csv']"))
    (table,) = wait_for(lambda: [file for file in (tmp_path / "saved").glob("*.csv") if file.stat().st_size])
    assert pd.read_csv(table).loc[0, ["recording", "seeds"]].tolist() == [recording.name, 1]
