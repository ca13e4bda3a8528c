"""Writing a file so that a kill, a full disk or a power cut leaves its old content or its new."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ntm_probe.errors import ProbeError

#: How a system says that it does not sync such a thing. Windows, and some network mounts, refuse a folder.
CANNOT_SYNC = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EBADF, errno.EACCES, errno.EPERM}


def check_replaceable(path: Path) -> None:
    """Refuses a file that is protected. A rename asks only the folder's permission, so it would not notice."""
    if not path.exists():
        return
    if not path.is_file():
        raise ProbeError(f"cannot write {str(path)!r}: it is {'a folder' if path.is_dir() else 'not a plain file'}")
    if not path.stat().st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):  # Root has access to any file.
        raise ProbeError(f"cannot write {str(path)!r}: it is read-only; make it writable, or write elsewhere")


def replace_file(path: Path, content: bytes) -> None:
    """A link stays a link, and a private file stays private."""
    check_replaceable(path)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.new")
    try:
        with naming(path):
            draft.unlink(missing_ok=True)  # A kill may have left one.
            if path.exists():
                draft.touch(0o600, exist_ok=False)
                _copy_permissions(path, draft)
            draft.write_bytes(content)
            sync(draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def _copy_permissions(source: Path, target: Path) -> None:
    """What is refused leaves the target private. Only root may give a file away, and some mounts have no modes."""
    old = source.stat()
    with suppress(OSError):
        if target.stat().st_gid != old.st_gid:
            os.chown(target, -1, old.st_gid)
        shutil.copystat(source, target)  # The mode, and on Linux the access list.
        if target.stat().st_uid != old.st_uid:
            os.chown(target, old.st_uid, -1)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A write that fails, as on a full disk, names no file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk, wherever the system can say so."""
    try:
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in CANNOT_SYNC:
            raise
