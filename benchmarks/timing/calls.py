"""What a case asks for, once for both interfaces. Paths are relative to the folder that the benchmark works in."""

import inspect
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import ntm_probe
from timing.cases import USUAL, Case

SEQUENCES, TRACED_EPISODES, LOCATIONS = 2_000, 64, 128
CLAIM_EPISODES = 32  # Left out, each claim would take its own number, and no one request would be ten times that.
ALL_SOLVED = 1e9  # Bits. Statistics and figures leave unsolved seeds out, and would then have nothing to do.


class Call(NamedTuple):
    arguments: list[Any]
    options: dict[str, Any]

    def words(self) -> list[str]:
        """As they follow the command's name.

        >>> Call([["a", "b"]], {"at": {"length": [20, 40]}, "solved_below": 2}).words()
        ['a', 'b', '--at', 'length=20,40', '--solved-below', '2']
        """
        words = [str(word) for argument in self.arguments for word in _listed(argument)]
        for name, value in self.options.items():
            is_settings = isinstance(value, dict)
            for text in [f"{key}={_joined(value[key])}" for key in value] if is_settings else [_joined(value)]:
                words += [f"--{name.replace('_', '-')}", text]
        return words


def recording_case(case: Case) -> Case:
    """The case that records what this one runs on. Only seeds and locations call for another recording."""
    is_other = case.axis in ("seeds", "locations") or case.command == "record"
    return Case("record", case.task, case.model, seeds=case.seeds, axis=case.axis if is_other else USUAL)


def recording_path(case: Case) -> Path:
    made = recording_case(case)
    return Path("recordings", made.task, f"{made.model},{made.seeds},{made.axis}")


def twin_path(case: Case) -> Path:
    return Path(f"{recording_path(case)},twin")


def command_line(case: Case) -> list[str]:
    return shlex.split(case.line) or [case.command, *call_of(case).words()]


def call_of(case: Case) -> Call:
    task, path = ntm_probe.get_task(case.task), recording_path(case)
    size, top = next(iter(task.largest_sizes.items()))
    top *= case.factor("length")
    judged = {"solved_below": ALL_SOLVED} | _episodes(case)
    match case.command:
        case "record":
            settings = {"max_sequences": SEQUENCES, "stop_early": False}
            settings |= {"locations": LOCATIONS * case.factor("locations")} if case.axis == "locations" else {}
            options = {"model": case.model, "seeds": case.seeds, "name": path.name, "set": settings}
            return Call([case.task], options | _episodes(case))
        case "settings":
            return Call([case.task], {"model": case.model})
        case "summary" | "test" | "decompile":
            return Call([path], judged)
        case "show":
            return Call([path], {"at": {size: top}, "output": "episode.png"})
        case "patch":
            steps = task.most_steps(task.largest_sizes | {size: top})
            return Call([path], {"at": {size: top}, "step": [steps * part // 4 for part in (1, 2, 3)]} | judged)
        case "compare":
            return Call([[path, twin_path(case)]], {"at": {size: [top, 2 * top]}} | judged)
        case "report":
            return Call([path], {"at": {size: [top, 2 * top]}, "programs": 0, "output": "report.html"} | judged)
    return Call([path], {"at": {size: [top, 2 * top]}} | judged)


def _episodes(case: Case) -> dict[str, int]:
    if case.command in ("test", "report"):
        usual = CLAIM_EPISODES
    elif case.axis != "episodes":
        return {}
    elif case.command == "record":
        usual = TRACED_EPISODES
    else:
        function = ntm_probe.measure_contest if case.command == "compare" else getattr(ntm_probe, case.command)
        usual = inspect.signature(function).parameters["episodes"].default
    return {"episodes": usual * case.factor("episodes")}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _joined(value: Any) -> str:
    return ",".join(map(str, _listed(value)))
