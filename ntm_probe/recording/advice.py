"""What to try when no seed of a recording has learned its task."""

import numpy as np

from ntm_probe.recording.store import Recording
from ntm_probe.registry import is_built_in

STILL_FALLING = 0.9  # The median seed's best score, as a share of what it was half way through the budget.


def advice_for(recording: Recording) -> str | None:
    """A few sentences, in order of promise, or None if a seed has solved the task or none was meant to."""
    settings, outcomes, curves = recording.settings, recording.outcomes, recording.curves
    task, training, keys = settings.task, settings.training, settings.flat()
    if training is None or not training.max_sequences or (outcomes[task.score] < task.solved_below).any():
        return None
    budget = training.max_sequences
    best, early = (
        part.groupby("seed")["validation"].min() for part in (curves, curves[curves["sequences"] <= budget / 2])
    )
    is_falling = np.median(best / early) < STILL_FALLING
    longer = f"--set max_sequences={4 * budget}"
    ideas = []
    if (outcomes["status"] == "diverged").any():
        ideas.append(
            f"Some seeds diverged. Take small steps: --set learning_rate={training.learning_rate / 3:.1g} --set clip=1"
        )
    if is_falling:
        ideas.append(f"The cost was still falling. Train for longer: {longer}")
    if len(outcomes) < 5:
        ideas.append("Seeds differ a great deal. Try more of them: --seeds 10")
    if not training.curriculum:
        ideas.append(f"Start with small episodes: --set curriculum={budget // 3}")
    if "read_heads" in keys:
        ideas.append(f"If an answer needs two rows at once, add a head: --set read_heads={keys['read_heads'] + 1}")
    if keys.get("initial_memory") == "constant":
        ideas.append(
            "If rows must be found by a key before they are written, make them differ: --set initial_memory=learned"
        )
    if not is_falling:
        ideas.append(f"An algorithm can form suddenly, after a long plateau: {longer}")
    if not all(map(is_built_in, settings.parts)):
        ideas.append("Look for a mistake in your own code: ntm_probe check --import FILE")
    if not is_built_in(task):
        ideas.append("If the task cannot be answered without error, raise its `solved_below`.")
    opening = f"No seed of {recording.name} solved {task.name}: the best scores {outcomes[task.score].min():.3g} bits"
    return "\n  ".join([f"{opening}, and the bar is {task.solved_below:g}. What to try:", *ideas])
