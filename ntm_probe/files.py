"""Writing a file so that a kill, a full disk or a power cut leaves its old content or its new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    path = path.resolve()  # A link stays a link.
    draft = path.with_name(f".{path.name}.new")
    try:
        with naming(path):
            draft.write_bytes(content)
            sync(draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A write that fails, as on a full disk, names no file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    if os.name == "posix" or path.is_file():  # Windows cannot open a folder.
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
