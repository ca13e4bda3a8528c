"""Tasks, controllers, memories and claims, by name. The built-in ones are registered just as a user's are."""

import importlib.machinery
import importlib.util
import inspect
import os
import re
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ntm_probe.errors import ProbeError, choose, plain

ENTRY_POINTS = "ntm_probe"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")  # A name becomes a part of a path.
HOW_TO_IMPORT = "pass the file that registers it as --import FILE, or import that file first in Python"


#: Tasks and claims are kept as objects. Controllers and memories are kept as classes, since each model builds its own.
_registered: dict[str, dict[str, Any]] = {"task": {}, "controller": {}, "memory": {}, "claim": {}}


class NotRegistered(ProbeError):
    """A name that no imported code has registered."""


def register[Thing](thing: Thing) -> Thing:
    """Makes a `Task`, a `Controller`, a `Memory` or a `Claim` known to every command under its `name`.

    It returns what it is given, so it serves as a decorator. A class `MyTask` with no name is called `my-task`. The
    same class may be registered again, as when a notebook's cell is run twice, but a name that is taken is refused.
    """
    cls = thing if isinstance(thing, type) else type(thing)
    kind, name = getattr(thing, "registered_as", None), getattr(thing, "name", None)
    if kind not in _registered:
        raise ProbeError(f"only a Task, a Controller, a Memory or a Claim can be registered, not {cls.__name__}")
    if name is None:
        name = cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()  # type: ignore[union-attr]
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise ProbeError(f"{cls.__name__} needs a `name` of up to 64 letters, digits, - and _, not {name!r}")
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise ProbeError(f"the {kind} {name!r} does not define {' or '.join(missing)}")
    entry = cls if kind in ("controller", "memory") else instance(thing)
    for other in [other for other in _registered[kind] if plain(other) == plain(name)]:
        if _origin(_registered[kind][other]) != _origin(cls):
            place, owner = _origin(_registered[kind][other])
            raise ProbeError(f"the {kind} name {name!r} is taken, by {owner} in {place}; choose another")
        del _registered[kind][other]
    _registered[kind][name] = entry
    return thing


def instance(thing: Any) -> Any:
    """The object itself, or one of that class."""
    if not isinstance(thing, type):
        return thing
    try:
        return thing()
    except TypeError as error:
        raise ProbeError(f"cannot make a {thing.__name__} with no arguments ({error}); pass an object") from None


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Of a user's function, whose annotations may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def registered(kind: str, *, installed: bool = True) -> dict[str, Any]:
    """All things of one kind, by name. Looking through the `installed` packages takes time, and can be left out."""
    if installed:
        _load_entry_points()
    return dict(_registered[kind])


def look_up(kind: str, name: str) -> Any:
    """The thing of that name, whatever its case, and with `-` or `_`."""
    known = registered(kind, installed=plain(name) not in map(plain, _registered[kind]))
    try:
        return known[choose(kind, name, sorted(known))]
    except ProbeError as error:
        raise NotRegistered(f"{error}. If it is your own, {HOW_TO_IMPORT}") from None


def is_built_in(thing: Any) -> bool:
    return thing.__module__.partition(".")[0] == "ntm_probe"


def import_code(target: str) -> ModuleType:
    """Runs a Python file, or imports a module, so that it can register its things. This is `--import`."""
    path = Path(target).expanduser()
    with faults_of(f"cannot import {target}"):
        if path.suffix.lower() != ".py" and path.name == target and not path.is_file():
            sys.path.append(str(Path.cwd()))
            return importlib.import_module(target)
        if not path.is_file():
            raise ProbeError("there is no such file")
        return _import_file(path.resolve())


def _import_file(path: Path) -> ModuleType:
    for module in list(sys.modules.values()):
        if getattr(module, "__file__", None) == str(path):
            return module
    # The file's folder comes last on the path, and its name has a prefix, so that a `queue.py` hides no library.
    sys.path.append(str(path.parent))
    name = "ntm_probe_import_" + re.sub(r"\W", "_", str(path))
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)  # type: ignore[arg-type]
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@cache
def _load_entry_points() -> None:
    for entry_point in entry_points(group=ENTRY_POINTS):
        with faults_of(f"cannot import the entry point {entry_point.name} ({entry_point.value})"):
            loaded = entry_point.load()
            if entry_point.attr:  # A module has registered its own things.
                register(loaded)


@contextmanager
def faults_of(what: str) -> Iterator[None]:
    """Turns any failure of a user's code into one line that begins with `what`."""
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise ProbeError(f"{what}: {describe_fault(error)}") from error


def describe_fault(error: BaseException) -> str:
    """An error in a user's code as one line, with the last line of that code that it passed through."""
    libraries = (str(Path(__file__).parent) + os.sep, str(Path(os.__file__).parent), "<frozen")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(libraries) and "site-packages" not in frame.filename
    ]
    text = str(error) if isinstance(error, ProbeError) else f"{type(error).__name__}: {error}"
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return " ".join(text.split()) + place


def _origin(thing: Any) -> tuple[str, str]:
    """The file, or else the module, that defines a thing's class, and the class's name."""
    cls = thing if isinstance(thing, type) else type(thing)
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return str(Path(file).resolve()) if file and not is_built_in(cls) else cls.__module__, cls.__qualname__
