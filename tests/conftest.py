import os
from pathlib import Path

import pytest
import torch

import ntm_probe
from ntm_probe.cli.main import main
from tests.pages import isolate_registry

torch.set_num_threads(1)  # The tensors are tiny, and on a busy machine threads would spend their time waiting.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import.


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run each scripted case on six seeds, and not on two")


@pytest.fixture(scope="session")
def trained_copy(tmp_path_factory):
    """Three solved seeds, with checkpoints. Tests must not change it."""
    out = tmp_path_factory.mktemp("trained")
    return ntm_probe.record("copy", seeds=3, first_seed=1001, out=out, checkpoints=5, episodes=8, quiet=True)


@pytest.fixture(scope="session")
def published():
    """The folder of the recordings that release 0.2.0 published, which outlive any retraining. Do not change them."""
    return Path(__file__).parent / "fixtures" / "published-0.2.0"


@pytest.fixture
def own_registry(monkeypatch):
    """What the test registers or imports is forgotten afterwards."""
    isolate_registry(monkeypatch)


@pytest.fixture
def command(capsys):
    """Runs the program in this process, and gives its exit code, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsys.readouterr()

    return run
