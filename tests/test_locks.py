"""A recording's lock on a disk that has no `flock`, and that several hosts share."""

import errno
import os
import subprocess
import sys
import threading

import pytest

from ntm_probe import ProbeError
from ntm_probe.recording import locks

fcntl = pytest.importorskip("fcntl")

WRITER = """
import errno, fcntl, pathlib, socket, sys
socket.gethostname = lambda: "another-host"
def flock(*arguments):
    raise OSError(errno.ENOSYS, "no flock")
fcntl.flock = flock
from ntm_probe.recording import locks
locks.LEASE_SECONDS = 2.0
with locks.locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


def lack_flock(monkeypatch, code=errno.ENOSYS):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2.0)


def test_another_hosts_writer_keeps_the_lock_only_while_it_lives(tmp_path, monkeypatch):
    lack_flock(monkeypatch)
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdin=-1, stdout=-1, text=True) as writer:
        assert writer.stdout.readline() == "held\n" and "another-host" in (tmp_path / ".lease").read_text()
        with pytest.raises(ProbeError, match="another process is recording"), locks.locked(tmp_path):
            pass
        writer.kill()
    with locks.locked(tmp_path):
        assert "another-host" not in (tmp_path / ".lease").read_text()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_lock_file_that_an_older_version_left_does_not_block(tmp_path, monkeypatch, code):
    lack_flock(monkeypatch, code)
    (tmp_path / ".lock").write_text("4321\nanother-host\n")
    with locks.locked(tmp_path):
        assert (tmp_path / ".lease").exists()
    assert not (tmp_path / ".lease").exists()


def test_a_writer_that_has_lost_its_lease_stops(tmp_path, monkeypatch):
    lack_flock(monkeypatch)
    with locks.locked(tmp_path) as check_still_held:
        check_still_held()
        (tmp_path / ".lease").unlink()
        for thread in threading.enumerate():
            if thread.name.startswith("filelock-lease"):
                thread.join(30)  # It ends once it has noticed.
        with pytest.raises(ProbeError, match="lost its lock"):
            check_still_held()
