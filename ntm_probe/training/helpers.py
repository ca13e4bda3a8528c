"""The work that the cores do for each seed of a stack: drawing its episodes, and scoring its validation."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ntm_probe.tasks import Episodes

THREADS = 4  # NumPy lets go of Python's lock for only a part of this work, and the cores have seeds to finish too.


class Helpers:
    """Where the engine is on a core itself, each thing is done when it is asked for."""

    def map[Outcome](self, function: Callable[[Any], Outcome], items: Iterable[Any]) -> list[Outcome]:
        return list(map(function, items))

    def draw(
        self, draw: Callable[[Any], Episodes], now: Sequence[Hashable], soon: Sequence[Hashable]
    ) -> list[Episodes]:
        """The episodes that `draw` gives for each key of `now`. The next call will probably ask for those of `soon`."""
        return self.map(draw, now)

    def close(self) -> None:
        pass


class Threads(Helpers):
    """Beside a GPU, threads draw the next round's episodes while this one trains."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(THREADS, "training")
        self.ahead: dict[Hashable, Future[Episodes]] = {}

    def map[Outcome](self, function: Callable[[Any], Outcome], items: Iterable[Any]) -> list[Outcome]:
        return list(self.pool.map(function, items))

    def draw(
        self, draw: Callable[[Any], Episodes], now: Sequence[Hashable], soon: Sequence[Hashable]
    ) -> list[Episodes]:
        drawn = {key: self.ahead.get(key) or self.pool.submit(draw, key) for key in dict.fromkeys(now)}
        self.ahead = {key: self.pool.submit(draw, key) for key in dict.fromkeys(soon)}
        return [drawn[key].result() for key in now]

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
