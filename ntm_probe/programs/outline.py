"""What two programs must have in common to be one algorithm: the ways in which their heads reach the cells that matter.

An outline comes from a program's intact runs, and not from its text. So it leaves out the start, the direction, the
numbering of heads, the names, and every rule that only an intervention brings into play.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from ntm_probe.programs.experiments import Experiments
from ntm_probe.programs.language import Head, Input, Workspace
from ntm_probe.programs.program import Program, Run

EPISODES = 48
USUAL = 0.25  # What a head does in fewer of the episodes is a corner case.

STARTS = "goes on from where it starts"
#: Each way to land on a cell, with the word that it gives a label. The first that a reader has is taken.
WORDS = {
    "looks up": "table",
    "follows a link": "follow",
    "finds the next number in order": "descend",
    "finds the number of some rank": "rank",
    "finds the most extreme number": "select",
    "finds a match": "match",
    "finds a count": "index",
    "finds": "jump",
    "": "shift",
}

Outline = tuple[str, ...]  # Sentences, in alphabetical order.


class Route(NamedTuple):
    """How a head came to its place: how it last landed on a cell, and by how much it has moved in each step since."""

    landing: str = STARTS
    strides: frozenset[int] = frozenset()


def outline_of(program: Program, experiments: Experiments) -> Outline:
    inputs = experiments.steps(program.inputs)[:EPISODES]
    episodes = [set(_facts(program, *one, experiments.rows)) for one in zip(inputs, experiments.scored, strict=False)]
    times = Counter(fact for facts in episodes for fact in facts)
    strides = [(count, fact[1]) for fact, count in times.items() if fact[0] == "writer" and isinstance(fact[1], int)]
    direction = 1 if max(strides, default=(0, 1))[1] > 0 else -1
    usual = [fact for fact, count in times.items() if count >= USUAL * len(episodes)]
    return tuple(
        sorted(f"a {who} {f'moves by {direction * how:+d}' if isinstance(how, int) else how}" for who, how in usual)
    )


def label_of(outline: Outline) -> str:
    """A word for how the readers find their cells, and a digest of the whole outline."""
    word = next(word for way, word in WORDS.items() if not way or any(f"reader {way}" in fact for fact in outline))
    return f"{word}-{hashlib.sha256('. '.join(outline).encode()).hexdigest()[:4]}"


def _facts(program: Program, inputs: Sequence[Input], scored: Sequence[bool], rows: int) -> Iterator[tuple[str, Any]]:
    """Of one episode: the routes of the readers at the answers, and of the writers to the cells that are then read."""
    run, routes, read = _followed(program, inputs, rows)
    answering = [step for step in range(len(routes)) if scored[step]]
    # A network may answer with what it reads at the same step, or with what it read at the one before.
    lag = max((0, 1), key=lambda lag: sum(_is_among(run.answers[at], read[at - lag]) for at in answering))
    answering = [step - lag for step in answering if step >= lag]
    visits: Counter[Hashable] = Counter()
    for step in answering:
        for reader, (place, _) in enumerate(run.heads[step][: program.readers]):
            visits[place] += step - 1 not in answering or place != run.heads[step - 1][reader][0]
            yield from (("reader", how) for how in (routes[step][reader].landing, *routes[step][reader].strides))
    for step, writer, place, cell in run.writes:
        if place in visits and step < len(routes) and (cell.data or inputs[step].data):
            route = routes[step][program.readers + writer]
            yield from (("writer", how) for how in (route.landing, *route.strides))
            if not cell.data and (numbers := [value for value in vars(cell).values() if type(value) in (int, float)]):
                yield "writer", "keeps counts" if all(type(one) is int for one in numbers) else "keeps an average"
    filled = {place for step, _, place, _ in run.writes if inputs[step].data}
    if any(visits[place] > 1 and place not in filled for _, _, place, _ in run.writes):
        yield "reader", "keeps coming back to a cell that no input filled"


def _is_among(answer: Any, vectors: list) -> bool:
    return isinstance(answer, tuple) and answer in vectors


def _followed(program: Program, inputs: Sequence[Input], rows: int) -> tuple[Run, list[list[Route]], list[list]]:
    """The run, and after each step every head's route, and the data under each reader."""
    routes: list[list[Route]] = []
    read: list[list] = []
    calls: list[list[tuple[str, tuple, dict]]] = []  # [head]: in this step.

    def record(head: Head, name: str, own: list) -> None:
        method = getattr(head, name)

        def recorded(*given: Any, **named: Any) -> Any:
            own.append((name, given, named))
            return method(*given, **named)

        setattr(head, name, recorded)

    def step(m: Workspace) -> Any:
        if not calls:
            for head in *m.readers, *m.writers:
                calls.append([])
                for name in "move", *LANDINGS:
                    record(head, name, calls[-1])
        answer = program.step(m)
        routes.append(list(map(_extended, routes[-1] if routes else [Route()] * len(calls), calls, strict=True)))
        read.append([reader.cell.data for reader in m.readers])
        for own in calls:
            own.clear()
        return answer

    return program.execute(inputs, rows, step=step), routes, read


def _extended(route: Route, calls: list[tuple[str, tuple, dict]]) -> Route:
    """After one more step. A move that follows a landing at once is only a part of it."""
    for name, given, named in reversed(calls):
        if name != "move":
            return Route(LANDINGS[name](*given, **named))
    stride = sum(sum([*given, *named.values()]) for _, given, named in calls)
    return route._replace(strides=route.strides | {stride}) if stride else route


def _found(**fields: Any) -> str:
    if not fields:
        return "finds the oldest or newest cell"
    if any(isinstance(value, tuple) for value in fields.values()):
        return "finds a match for the input"
    return "finds a count" if any(type(value) is int for value in fields.values()) else "finds a mark"


def _ranked(field: str, *bound: float, rank: int | None = None, **named_bound: float) -> str:
    if rank is not None:
        return "finds the number of some rank"
    return "finds the next number in order" if bound or named_bound else "finds the most extreme number"


#: Each of a head's other actions, with what to call it.
LANDINGS: dict[str, Callable[..., str]] = {
    "find": _found,
    "find_newest": _found,
    "find_largest": _ranked,
    "find_smallest": _ranked,
    "look_up": lambda key: f"looks up {len(key)} values" if isinstance(key, tuple) else "looks up a value",
    "follow_link": lambda backward=False: "follows a link back" if backward else "follows a link",
    "allocate": lambda: "takes a free row",
    "go_to": lambda other: "goes to another head",
    "blur": lambda: "is blurred",
}
