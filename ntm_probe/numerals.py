"""Numbers as people type them, and as the tables print them. Every option and setting is read here."""

import re
from decimal import Decimal

from ntm_probe.errors import ProbeError

MINUS_SIGNS = str.maketrans("−–", "--")
GROUP_MARK = r"[,_\s]"
#: Digits are grouped in threes. No group follows a leading zero, since `0,003` has a decimal comma.
DIGITS = rf"(?:[1-9]\d{{0,2}}(?:{GROUP_MARK}\d{{3}}){{1,9}}|\d{{1,30}}(?:_\d{{3}}){{0,9}})"
NUMBER = re.compile(rf"[+-]?(?:{DIGITS}(?:\.\d{{0,30}})?|\.\d{{1,30}})(?:[eE][+-]?\d{{1,3}})?")
POINT_FOR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
LEADING_ZERO = re.compile(r"[+-]?0\d")


def read_number(text: str) -> float:
    """
    >>> read_number("−2"), read_number("1e-3"), read_number("1,500.5")
    (-2.0, 0.001, 1500.5)
    """
    return float(_exactly(text, "a number"))


def read_whole(text: str) -> int:
    """
    >>> [read_whole(text) for text in ("30,000", "30_000", "30 000", "3e4", "2.5e2", "−2")]
    [30000, 30000, 30000, 30000, 250, -2]
    """
    number = _exactly(text, "a whole number")
    if POINT_FOR_THOUSANDS.fullmatch(_plain(text)):
        raise ProbeError(f"expected a whole number, not {text!r}; if its point marks thousands, leave it out")
    if number != int(number):
        raise ProbeError(f"expected a whole number, not {text!r}")
    return int(number)


def split_list(text: str) -> list[str]:
    """The values between commas. A leading zero shows that a comma was meant to lie inside a number.

    >>> split_list("0.5, 20,120,")
    ['0.5', '20', '120']
    """
    pieces = [piece.strip() for piece in text.strip(", ").split(",")]
    for piece in pieces[1:]:
        if LEADING_ZERO.match(piece):
            raise ProbeError(
                f"a comma separates the values in {text!r}, and {piece!r} has a leading zero; "
                "in a list, write numbers as 100000, 100_000, 1e5 or 0.01"
            )
    return pieces


def is_list_or_number(text: str) -> bool:
    """Whether the commas could as well separate values as group the digits of one.

    >>> [is_list_or_number(text) for text in ("12,500", "12,500,25,500", "12,000", "12,50", "12, 500")]
    [True, True, False, False, False]
    """
    return bool(re.search(r"(?<![\d.])\d{1,3},[1-9]\d\d(?![\d.eE_])", text))


def _exactly(text: str, kind: str) -> Decimal:
    if not NUMBER.fullmatch(_plain(text)):
        hint = "; a comma may only group thousands" if "," in text else ""
        raise ProbeError(f"expected {kind}, not {text!r}{hint}")
    return Decimal(re.sub(GROUP_MARK, "", _plain(text)))


def _plain(text: str) -> str:
    return text.strip().translate(MINUS_SIGNS)
