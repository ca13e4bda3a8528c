import gc
import os
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import ntm_probe
from ntm_probe.cli.main import main
from ntm_probe.models import rollout
from tests.pages import isolate_registry
from tests.sharing import compiled_kernels, kept_worker, no_waiting_for_the_disk, shared_folder  # noqa: F401

gc.set_threshold(10_000)  # As in the command. Each full search for garbage walks all of the libraries' objects.
torch.set_num_threads(1)  # The tensors are tiny, and on a busy machine threads would spend their time waiting.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import.


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run all of each large table of cases")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("thorough"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


@pytest.fixture(scope="session")
def trained_copy(shared_folder):  # noqa: F811
    """Three solved seeds, with checkpoints. Tests must not change it."""
    out = shared_folder / "trained"
    with FileLock(shared_folder / "trained.lock"):  # The second to come finds the seeds finished.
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
def quick_scripts(monkeypatch):
    """A script's step is hundreds of tiny operations, so its time goes on PyTorch's bookkeeping and on Python's lock.

    Inference mode spares the first, and one thread the second. The numbers are the same.
    """

    def unroll(model, stretch, real=rollout.unroll):
        with torch.inference_mode(not torch.is_grad_enabled()):
            traces, state = real(model, stretch)
        return rollout.Rollout(*({name: value.clone() for name, value in part.items()} for part in (traces, state)))

    monkeypatch.setattr(rollout, "unroll", unroll)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def command(capsys):
    """Runs the program in this process, and gives its exit code, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsys.readouterr()

    return run
