"""How well the default recipes learn: trains 10 or 20 seeds from 0, and prints a line for each task and model.

    python benchmarks/recipes.py [--out DIR] [--models ntm-lstm ntm-ff lstm-matched] [--tasks copy ...]

Finished seeds are not trained again, so the time is that of a fresh run only in an empty folder.
"""

import argparse
import math
import time

import ntm_probe

TASKS = ["copy", "repeat-copy", "recall", "ngrams", "sort"]
TWENTY_SEEDS = {("copy", "ntm-lstm"), ("repeat-copy", "ntm-lstm"), ("ngrams", "ntm-ff"), ("sort", "ntm-lstm")}


def describe(recording: ntm_probe.Recording) -> str:
    seeds, score, task = ntm_probe.summary(recording), recording.task.score, recording.task.name
    solved_at = seeds["solved_at"].astype(float).fillna(math.inf)
    facts = [
        f"{seeds['solved'].sum()} of {len(seeds)} solved, at a median of {solved_at.median():,.0f} sequences",
        f"median {score} {seeds[score].median():.3g} (from {seeds[score].min():.3g} to {seeds[score].max():.3g})",
        f"{(seeds['attempts'] > 1).sum()} restarted",
        f"{((seeds['status'] == 'converged') & ~seeds['solved']).sum()} converged but unsolved",
        f"median {seeds['seconds'].median():.0f} s",
    ]
    if task == "copy":
        good = ntm_probe.evaluate(recording, at={"length": 120}, episodes=256)["wrong_share"] < 0.01
        facts.append(f"{good.sum()} under 1% wrong bits at length 120 ({good[:10].sum()} of the first ten)")
    if task == "repeat-copy":
        wrong = ntm_probe.evaluate(recording, at={"length": 20}, episodes=128)["wrong_share"]
        facts.append(f"median {wrong.median():.2%} wrong bits at length 20, and {(wrong < 0.01).sum()} under 1%")
        exact = ntm_probe.evaluate(recording, at={"length": 5, "repeats": [11, 12, 15]}, episodes=128)
        counts = (exact["exact"] > 0.5).groupby(exact["repeats"]).sum()
        facts += [f"{count} mostly exact at {repeats} repeats" for repeats, count in counts.items()]
    if task == "recall":
        costs = ntm_probe.evaluate(recording, at={"items": 20}, episodes=256)["cost"]
        facts.append(f"median cost {costs.median():.3g} at 20 items")
    if task == "sort":
        wrong = ntm_probe.evaluate(recording, at={"items": 40}, episodes=256)["wrong_share"]
        facts.append(f"{(seeds['cost'] < 9).sum()} under 9 bits; median {wrong.median():.1%} wrong bits at 40 items")
    return "; ".join(facts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", default="recordings/benchmark")
    parser.add_argument("--models", nargs="+", default=["ntm-lstm", "ntm-ff", "lstm-matched"])
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    options = parser.parse_args()
    for task in options.tasks:
        for model in options.models:
            began, seeds = time.perf_counter(), 20 if (task, model) in TWENTY_SEEDS else 10
            first = 10 if (task, model) == ("sort", "ntm-ff") else 0  # Its budget was chosen on seeds 0 to 9.
            recording = ntm_probe.record(task, model, seeds, first_seed=first, out=options.out, quiet=True)
            seconds = time.perf_counter() - began
            print(f"{task}, {model} ({seconds:.0f} s): {describe(recording)}", flush=True)


if __name__ == "__main__":
    main()
