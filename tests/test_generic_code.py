"""Generic code names no task, and no hook point that only some memories have. It asks the task, or the model."""

import ast
import re
from fnmatch import fnmatch
from pathlib import Path

import pytest

import ntm_probe
from ntm_probe import registry
from ntm_probe.models.memory import Memory

PACKAGE = Path(ntm_probe.__file__).parent
ntm_probe.settings("copy")  # The built-in tasks and memories have now registered themselves.
TASKS = {name for name, task in registry.registered("task").items() if registry.is_built_in(task)}
MEMORIES = {name: memory for name, memory in registry.registered("memory").items() if registry.is_built_in(memory)}
del MEMORIES["none"]
HOOKS = {hook for memory in MEMORIES.values() for hook in memory.hooks} - set(Memory.hooks)
MODULES = {name.replace("-", "_") for name in TASKS} | set(MEMORIES)

#: Files that are plainly about one task or one memory, and may name it.
SPECIFIC = [
    "__init__.py",  # It lists every public name.
    *(f"*tasks/{name}.py" for name in MODULES),
    *(f"*/memories/{name}*.py" for name in ("ntm", "dnc")),
    *(f"claims/{name}/*" for name in MODULES),
    "*/memories/__init__.py",  # Each lists the memories of its folder.
    *(f"claims/comparisons/{name}.py" for name in ("table", "reuse")),  # Claims that compare models on given tasks.
    "models/scripted/*",  # Programs that drive an NTM through one task.
    "models/ntm.py",
    "engines/fused/memories/*",
    "engines/fused_gpu/*",  # It runs only the NTM.
]
#: The one place that says what a head's weighting is called. All other code asks it.
ALLOWED = {("models/hooks.py", "*_weights")}


def names_in(text):
    """What a string names. In a template, `*` stands for the part that is filled in."""
    if text in TASKS | HOOKS:
        return {text}
    is_by_head = re.fullmatch(r"\*?_[a-z]+", text) and f"read_{text.lstrip('*_')}" in HOOKS
    return {text} if is_by_head else set()


def named_in_python(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            found |= names_in(node.value) - {f"_{hook.partition('_')[2]}" for hook in HOOKS}
        elif isinstance(node, ast.JoinedStr):
            found |= names_in("".join(part.value if isinstance(part, ast.Constant) else "*" for part in node.values))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "endswith":
            found |= {name for part in node.args if isinstance(part, ast.Constant) for name in names_in(part.value)}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(node, 'module', '')}.{alias.name}." for alias in node.names]
            pattern = rf"ntm_probe\.(?:\w+\.)*(?:tasks|memories|claims)\.(?:{'|'.join(MODULES)})(?=\.)"
            found |= {match[0] for path in paths if (match := re.search(pattern, path))}
    return found


def named_in_a_page(source):
    """JavaScript and templates: strings, and any use of a hook point's name as a property or a variable."""
    source = re.sub(r"/\*.*?\*/|//[^\n]*", "", source, flags=re.DOTALL)
    strings = [text for _, text in re.findall(r"""(["'`])(.*?)\1""", source)]
    found = {name for text in strings for name in names_in(re.sub(r"\$\{.*?\}", "*", text))}
    properties = set(re.findall(r"\.(\w+)", source)) & HOOKS
    return found | properties | {hook for hook in HOOKS if "_" in hook and re.search(rf"\b{hook}\b", source)}


def test_generic_code_names_no_task_and_no_hook_point_of_one_memory():
    found = set()
    for path in PACKAGE.rglob("*"):
        file = path.relative_to(PACKAGE).as_posix()
        if path.suffix in (".py", ".js", ".html") and not any(fnmatch(file, pattern) for pattern in SPECIFIC):
            find = named_in_python if path.suffix == ".py" else named_in_a_page
            found |= {(file, name) for name in find(path.read_text("utf-8"))}
    assert not found - ALLOWED, "\n".join(f"{file} names {name}" for file, name in sorted(found - ALLOWED))


@pytest.mark.parametrize(
    ("find", "source"),
    [
        (named_in_python, 'if task.name == "repeat-copy": pass'),
        (named_in_python, 'trace["write_add"]'),
        (named_in_python, 'trace[f"{kind}_gate"]'),
        (named_in_python, 'name.endswith("_weights")'),
        (named_in_python, "from ntm_probe.tasks.ngrams import NGrams"),
        (named_in_python, "from ntm_probe.tasks import ngrams"),
        (named_in_python, "import ntm_probe.models.memories.ntm"),
        (named_in_a_page, "variables[`${kind}_shift`]"),
        (named_in_a_page, "const { write_add } = run.variables;"),
        (named_in_a_page, 'if (run.task === "sort") {}'),
    ],
)
def test_the_search_finds_each_way_to_name_one(find, source):
    assert find(source)
