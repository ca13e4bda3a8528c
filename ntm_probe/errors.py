"""The one exception that bad input raises, and the look-up of names as people type them."""

import difflib
from collections.abc import Iterable


class ProbeError(ValueError):
    """A request that cannot be met. Its message is one line that names the cause."""


def choose(kind: str, name: str, choices: Iterable[str]) -> str:
    """The choice that `name` means, whatever its case, and with `-` or `_`.

    >>> choose("task", "Repeat_Copy", ["copy", "repeat-copy"])
    'repeat-copy'
    """
    known = {_plain(choice): choice for choice in choices}
    if _plain(name) in known:
        return known[_plain(name)]
    close = difflib.get_close_matches(_plain(name), known, n=1)
    hint = f" (did you mean {known[close[0]]!r}?)" if close else ""
    raise ProbeError(f"unknown {kind} {name!r}{hint}; choose from: {', '.join(known.values()) or 'none here'}")


def _plain(name: str) -> str:
    return str(name).strip().lower().replace("_", "-")
