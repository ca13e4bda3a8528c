"""The scripts beside the package take too long to run here, but what they import must be there."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("folder", ["benchmarks", "analyses"])
def test_their_imports_from_the_package_work(folder):
    nodes = [node for path in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    lines = {ast.unparse(node) for node in nodes if isinstance(node, ast.ImportFrom) and "ntm_probe" in node.module}
    used = (node for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ntm_probe")
    lines |= {f"from ntm_probe import {node.attr}" for node in used}
    assert lines
    exec("\n".join(lines), {})
