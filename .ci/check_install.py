"""For `.ci/installs`: the package comes from this environment, is whole, and declares each library that it imports."""

import ast
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import ntm_probe

CHECKOUT, INSTALLED = Path(__file__).parents[1], Path(ntm_probe.__file__).parent
OPTIONAL = {"distributed", "triton", "IPython"}  # They are imported only for a cluster, for a GPU, and in a notebook.


def normal(name: str) -> str:
    return name.lower().replace("_", "-")


def imported_libraries() -> set[str]:
    modules = set()
    for file in INSTALLED.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - {"ntm_probe", *sys.stdlib_module_names}


def undeclared_libraries() -> list[str]:
    declared = {normal(re.match(r"[\w.-]+", line)[0]) for line in metadata.requires("ntm_probe") if "extra" not in line}
    providers = metadata.packages_distributions()
    needed = imported_libraries() - OPTIONAL
    return sorted(name for name in needed if declared.isdisjoint(map(normal, providers.get(name, []))))


def missing_files() -> list[str]:
    tracked = subprocess.check_output(["git", "ls-files"], cwd=CHECKOUT / "ntm_probe", text=True).splitlines()
    return [name for name in tracked if not (INSTALLED / name).exists()]


if not INSTALLED.is_relative_to(sys.prefix):
    sys.exit(f"error: ntm_probe comes from {INSTALLED}, and not from the install in {sys.prefix}")
if missing := missing_files():
    sys.exit(f"error: the install lacks {', '.join(missing)}")
if undeclared := undeclared_libraries():
    sys.exit(f"error: pyproject.toml does not declare {', '.join(undeclared)}")
print(f"ntm_probe {metadata.version('ntm_probe')} is installed in {INSTALLED}.")
