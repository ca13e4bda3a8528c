"""Lists and numbers as they stand in a sentence."""

from collections.abc import Iterable

MOST_LISTED = 3  # Of more recordings, pairs or names than this, a sentence gives only some.
LONGEST_LISTING = 70  # In letters.


def listing(items: Iterable[str], joint: str = "and") -> str:
    """Items as a phrase.

    >>> listing(["a", "b", "c"]), listing(["a"])
    ('a, b and c', 'a')
    """
    *others, last = items
    return f"{', '.join(others)} {joint} {last}" if others else last


def briefly(items: list[str], instead: str, joint: str = "and") -> str:
    """The items as a phrase, unless that would be too long to take in."""
    is_short = len(items) <= MOST_LISTED and len(listing(items)) <= LONGEST_LISTING
    return listing(items, joint) if is_short or len(items) == 1 else instead


def plural(count: float, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1.0, "bit"), counted(1.8, "bit"), counted(2000, "seed")
    ('1 bit', '1.8 bits', '2,000 seeds')
    """
    return f"{count:,.12g} {plural(count, noun)}"


def the(count: int, noun: str) -> str:
    """
    >>> the(1, "seed"), the(10, "seed")
    ('the one seed', 'the 10 seeds')
    """
    return f"the one {noun}" if count == 1 else f"the {counted(count, noun)}"


def percent(share: float) -> str:
    """A share, which reads as 0% only if it is exactly that.

    >>> [percent(share) for share in (0, 0.0002, 0.025, 0.48)]
    ['0%', 'under 0.1%', '2.5%', '48%']
    """
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.{1 if 0 < share < 0.1 else 0}%}"
