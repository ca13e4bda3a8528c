"""What only one kind of memory can say of its traces. Generic code asks `reader_of`, and names no memory."""

from collections.abc import Container
from typing import Any

from ntm_probe.analysis.memories.dnc import DncReader
from ntm_probe.analysis.memories.ntm import NtmReader
from ntm_probe.analysis.memories.reader import Reader


def reader_of(hooks: Container[Any]) -> Reader:
    """The reader for a memory with these hook points."""
    known = (reader for reader in (NtmReader(), DncReader()) if all(name in hooks for name in reader.needs))
    return next(known, Reader())
