"""Sending a user's classes to a worker with their code, since the worker may not have the file."""

import io
import sys
import sysconfig
from annotationlib import Format, get_annotations
from collections.abc import Iterable
from types import FunctionType, LazyImportType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):
    """cloudpickle does not know two things that Python leaves for later: lazy imports, and annotations."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, LazyImportType):
            return _itself, (thing.resolve(),)
        if isinstance(thing, FunctionType):
            try:
                get_annotations(thing)
            except NameError:  # They name what is imported only for a type checker.
                thing.__annotations__ = get_annotations(thing, format=Format.STRING)
        return super().reducer_override(thing)


def _itself(thing: Any) -> Any:
    return thing


def pickled_with_code(thing: Any, modules: Iterable[str]) -> bytes:
    """What is defined in those modules goes by value, unless they are installed."""
    installed = tuple(sysconfig.get_path(name) for name in ("purelib", "platlib"))
    for module in (sys.modules[name] for name in modules if name in sys.modules):
        if not str(getattr(module, "__file__", "")).startswith(installed):
            cloudpickle.register_pickle_by_value(module)
    _Pickler(content := io.BytesIO()).dump(thing)
    return content.getvalue()
