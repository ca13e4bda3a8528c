"""Runs the Python of a page of the docs as it is printed."""

import contextlib
import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def run_page(page, folder):
    names = {}
    with contextlib.chdir(folder):
        for block in blocks(page):
            exec(block, names)
    return names
