"""The one exception that bad input raises, and the look-up of names as people type them."""

import difflib
from collections.abc import Iterable
from typing import Any


class ProbeError(ValueError):
    """A request that cannot be met. Its message is one line that names the cause."""


def choose(kind: str, name: str, choices: Iterable[str]) -> str:
    """The choice that `name` means, whatever its case, and with `-` or `_`.

    >>> choose("task", "Repeat_Copy", ["copy", "repeat-copy"])
    'repeat-copy'
    """
    known = {plain(choice): choice for choice in choices}
    if plain(name) in known:
        return known[plain(name)]
    close = difflib.get_close_matches(plain(name), known, n=1)
    hint = f" (did you mean {known[close[0]]!r}?)" if close else ""
    raise ProbeError(f"unknown {kind} {name!r}{hint}; choose from: {', '.join(known.values()) or 'none here'}")


def as_names(given: object, kinds: str) -> list[str]:
    """One name or several, as a list."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise ProbeError(f"expected the names of {kinds}, not a {type(given).__name__}; a task is given as task=")
    return [str(name) for name in names]


def check_made_by(function: str, given: Any, kind: type[Any], *names: str) -> None:
    """Refuses what is not a result of that public function, which is of this `kind` and holds these names."""
    if not (isinstance(given, kind) and all(name in given for name in names)):
        raise ProbeError(f"expected what ntm_probe.{function}(...) returns, not this {type(given).__name__}")


def plain(name: str) -> str:
    """A name as it is compared."""
    return str(name).strip().lower().replace("_", "-")
