"""Runs the Python of a page of the docs as it is printed."""

import contextlib
import re
import sys
from pathlib import Path

import ntm_probe
from ntm_probe import registry

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def run_page(page, folder):
    names = {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for block in blocks(page):
            exec(block, names)
    return names


def mine_source():
    """The file that the page on users' own things has them write."""
    return "\n\n".join(blocks("extending.md")[:4])


def write_mine(folder):
    (folder / "mine.py").write_text(mine_source(), "utf-8")
    return folder / "mine.py"


def isolate_registry(monkeypatch):
    """Until `monkeypatch` is undone, what is registered goes into a copy of the registry."""
    ntm_probe.settings("copy")  # The built-in things register themselves only once, so they must do so first.
    ntm_probe.claims_about("copy")
    monkeypatch.setattr(registry, "_registered", {kind: dict(things) for kind, things in registry._registered.items()})
    monkeypatch.setattr(sys, "path", list(sys.path))
