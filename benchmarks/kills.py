"""Kills `record` at random moments, most of them while it writes, and checks what each kill leaves behind.

    python benchmarks/kills.py [KILLS] [--workers N]

Two commands then finish the recording at once, and it must equal one that was never disturbed. POSIX only.
"""

import argparse
import contextlib
import glob
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

import ntm_probe
from ntm_probe.recording.format import Files, finished_seeds, seed_folder

SMALL = {"units": 4, "locations": 20, "columns": 2, "max_sequences": 24, "validate_every": 8, "validation_episodes": 2}
AHEAD = 6  # Seeds left to do when a command starts: enough that it is still at work when it is killed.
KILLS = ["caller", "worker", "group", "ctrl-c"]
#: The file that is waited for, the longest delay after it appears, and how often that moment is chosen.
MOMENTS = {
    "start-up": (None, 2.0, 1),
    "training": (".seed-*", 0.3, 1),
    "saving a state": (".seed-*/.state*", 0.001, 2),
    "building a seed": (".seed-*/draft", 0.03, 4),
    "renaming a seed": (".seed-*/draft/seed.json", 0.03, 4),
}


def start(folder: Path, seeds: int, workers: int) -> subprocess.Popen[str]:
    options = f"--seeds={seeds} --workers={workers} --name={folder.name} --episodes=2 --checkpoints=2 --device=cpu"
    options += "".join(f" --set={key}={value}" for key, value in SMALL.items())
    return subprocess.Popen(
        [sys.executable, "-m", "ntm_probe", "record", "copy", *options.split(), "--out", folder.parents[1]],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,  # A group of its own, so that no signal reaches anything else.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores Ctrl-C.
    )


def wait_for_new(folder: Path, pattern: str, run: subprocess.Popen[str]) -> None:
    """The last kill may have left such a file, which does not count."""
    matching = partial(glob.glob, pattern, root_dir=folder)  # pathlib's fails on a folder that has just gone.
    old = set(matching())
    run.stderr.readline()  # The forecast: writing is about to begin.
    while run.poll() is None and not set(matching()) - old:
        time.sleep(0.0005)


def kill(run: subprocess.Popen[str], how: str, rng: random.Random) -> None:
    children = psutil.Process(run.pid).children()
    workers = [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
    if how == "worker" and workers:
        rng.choice(workers).kill()
    elif how in ("group", "ctrl-c"):
        os.killpg(run.pid, signal.SIGKILL if how == "group" else signal.SIGINT)
    else:
        run.kill()


def check_nothing_is_left(run: subprocess.Popen[str], patience: float = 30) -> None:
    def survivors() -> list[int]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getsid(process.pid) == run.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process.pid)
        return found

    deadline = time.monotonic() + patience
    while left := survivors():
        assert time.monotonic() < deadline, f"processes {left} outlived the kill"
        time.sleep(0.05)


def contents(folder: Path) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check_seeds(folder: Path, known: dict[int, Files]) -> None:
    """Every known seed is as it was, and every new one is whole. The new ones join `known`."""
    for seed, files in known.items():
        assert contents(seed_folder(folder, seed)) == files, f"seed {seed} was lost or changed"
    for seed in set(finished_seeds(folder)) - known.keys():
        recording, known[seed] = ntm_probe.load(folder), contents(seed_folder(folder, seed))
        read = recording.read(seed, "weights.safetensors", "training.zarr", "traces.zarr", "checkpoints")
        assert read.keys() == known[seed].keys() - {"seed.json"}, f"seed {seed} has stray files"


def check_equal(folder: Path, undisturbed: Path) -> None:
    """Every byte, but for the files that hold the seconds of training or their checksum."""
    timed = ("training.zarr/zarr.json", "seed.json")
    ours, theirs = ({k: v for k, v in contents(one).items() if not k.endswith(timed)} for one in (folder, undisturbed))
    differing = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
    assert not differing, f"the resumed recording differs in {differing[:5]}"
    ours, theirs = (ntm_probe.load(one).outcomes.drop(columns="seconds") for one in (folder, undisturbed))
    assert ours.equals(theirs), "the resumed recording has other scores"


def main(kills: int, workers: int, out: Path, rng: random.Random) -> None:
    folder, known = out / "copy" / "killed", {}
    for number in range(1, kills + 1):
        how, (moment,) = KILLS[number % len(KILLS)], rng.choices(list(MOMENTS), [row[2] for row in MOMENTS.values()])
        (pattern, delay, _), run = MOMENTS[moment], start(folder, len(known) + AHEAD, workers)
        if pattern:
            wait_for_new(folder, pattern, run)
        time.sleep(rng.uniform(0, delay))
        if run.poll() is None:
            kill(run, how, rng)
        check_nothing_is_left(run)
        errors = run.communicate()[1]
        check_seeds(folder, known)
        drafts, noisy = len(list(folder.glob(".seed-*/draft"))), "Traceback" in errors
        print(f"{number:3}  {how:6}  {moment:15}  exit {run.returncode:3}  {len(known)} seeds, {drafts} half-built")
        assert not noisy or moment == "start-up", errors  # Python has no handler yet while it starts.

    seeds = len(known) + AHEAD
    rivals = [start(folder, seeds, workers) for _ in range(2)]
    for errors, code in [(run.communicate()[1], run.returncode) for run in rivals]:
        assert code == 0 or (code == 2 and "another process is recording" in errors), errors
    check_seeds(folder, known)
    start(folder.with_name("undisturbed"), seeds, workers).communicate()
    check_equal(folder, folder.with_name("undisturbed"))
    codes = " and ".join(str(run.returncode) for run in rivals)
    print(f"After {kills} kills and two commands at once (exits {codes}), all {seeds} seeds equal undisturbed ones.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kills", nargs="?", type=int, default=100)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.kills, arguments.workers, Path(scratch), random.Random(arguments.seed))
