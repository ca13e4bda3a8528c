"""What `-o` does to a file that is already there, and mounts that cannot sync."""

import errno
import os
import stat
from pathlib import Path

import pytest

from ntm_probe.files import replace_file

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")


@pytest.mark.parametrize(
    ("name", "file"),
    [(name, "a.png") for name in ("summary", "show", "evaluate", "ablate", "patch", "test", "compare")]
    + [("show", "a.html"), ("report", "a.html")],
)
def test_a_read_only_file_is_refused_before_the_work(command, tmp_path, name, file):
    (path := tmp_path / file).write_text("mine")
    path.chmod(0o444)
    code, output, errors = command(name, FIXTURE, "-o", path)
    assert (code, output, errors.count("\n")) == (2, "", 1) and "read-only" in errors
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]


@posix
@pytest.mark.parametrize("file", ["a.png", "a.html"])
def test_a_private_file_stays_private(command, tmp_path, file):
    (path := tmp_path / file).touch(0o600)
    assert command("show", FIXTURE, "--at", "length=2", "-o", path)[0] == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and path.stat().st_size


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_new_content_never_lies_under_another_mode(tmp_path, monkeypatch, mode):
    (path := tmp_path / "a").touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    (tmp_path / ".a.new").write_text("left by a kill")
    (link := tmp_path / "link").symlink_to(path)
    modes, write = [], Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda file, data: (modes.append(file.stat().st_mode), write(file, data)))
    replace_file(link, b"new")
    assert modes == [path.stat().st_mode] == [stat.S_IFREG | mode]
    assert link.is_symlink() and path.read_bytes() == b"new" and path.stat().st_mtime > 0


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner_and_group(tmp_path):
    (path := tmp_path / "a").touch(0o640)
    os.chown(path, 1234, 5678)
    replace_file(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@posix
def test_a_pipe_is_not_replaced(command, tmp_path):
    os.mkfifo(path := tmp_path / "a.png")
    assert "not a plain file" in command("summary", FIXTURE, "-o", path)[2] and path.is_fifo()


def failing_on_folders(code):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    return fsync


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP, errno.EBADF, errno.EACCES])
def test_a_mount_may_refuse_to_sync_a_folder(tmp_path, monkeypatch, code):
    monkeypatch.setattr(os, "fsync", failing_on_folders(code))
    replace_file(tmp_path / "a", b"new")
    assert (tmp_path / "a").read_bytes() == b"new"


@posix
@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC])
def test_a_sync_that_loses_data_is_still_an_error(tmp_path, monkeypatch, code):
    monkeypatch.setattr(os, "fsync", failing_on_folders(code))
    with pytest.raises(OSError, match=os.strerror(code)):
        replace_file(tmp_path / "a", b"new")
