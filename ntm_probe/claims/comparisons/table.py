"""The claims, in one form: of two models that stand in some relation, the first does better on a measure."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from ntm_probe import statistics
from ntm_probe.analysis.comparison_scores import ComparisonScores
from ntm_probe.analysis.model_sets import ModelSet
from ntm_probe.analysis.scores import FEW_WRONG, TINY_BITS, median_seed
from ntm_probe.claims.comparisons.evidence import Evidence, design, further, lower, no_less_far, sooner, wrong_beyond
from ntm_probe.claims.comparisons.reuse import settle_reuse
from ntm_probe.models.memories.ntm import NtmMemory

Design = dict[str, Any]
Ruling = tuple[str, str]  # A verdict, and its reason.

PAPER_TASKS = ("copy", "repeat-copy", "recall", "ngrams", "sort")
ALGORITHMIC = ("copy", "repeat-copy", "recall")
STREAMS = ("copy-series", "queue", "stack")  # An item is needed only for a while.
FEW_HEADS = 2


@dataclass(frozen=True)
class ComparisonClaim:
    """`relates` picks the pairs. `settle` may rule without a test; otherwise `weigh` gives the evidence."""

    name: str
    statement: str
    tasks: Collection[str]
    relates: Callable[[Design, Design], bool]
    weigh: Callable[[ComparisonScores, ModelSet, ModelSet], Evidence] | None = None
    part: str | None = None  # The one part in which the models may differ, if the claim is about a part.
    settle: Callable[[ComparisonScores, ModelSet, ModelSet], Ruling | None] | None = None
    any_controller: bool = False  # It is about memories, so it takes scripts and users' controllers too.


def _are_ntms(a: Design, b: Design) -> bool:
    return a["memory"] == b["memory"] == "ntm"


def _ntm_and_lstm(a: Design, b: Design) -> bool:
    is_lstm = b["memory"] == "none" and b["controller"] == "lstm"
    return a["memory"] == "ntm" and is_lstm and not a["without"] and not b["without"]


def _feedforward_and_lstm(a: Design, b: Design) -> bool:
    return _are_ntms(a, b) and (a["controller"], b["controller"]) == ("feedforward", "lstm")


def _with_and_without_location(a: Design, b: Design) -> bool:
    if not _are_ntms(a, b):
        return False
    return (
        not a["without"]
        and b["without"] == NtmMemory(max_shift=b["max_shift"], locations=b["locations"]).removals()["location"]
    )


def _many_and_few_heads(a: Design, b: Design) -> bool:
    return (
        _are_ntms(a, b)
        and a["controller"] == b["controller"] == "feedforward"
        and b["read_heads"] <= FEW_HEADS < a["read_heads"]
    )


def _more_and_fewer_locations(a: Design, b: Design) -> bool:
    return _are_ntms(a, b) and a["locations"] > b["locations"]


def _dnc_and_ntm(a: Design, b: Design) -> bool:
    are_whole = not a["without"] and not b["without"]
    return (a["memory"], b["memory"]) == ("dnc", "ntm") and a["controller"] == b["controller"] and are_whole


def _manages_without(passes: Any, how: str) -> Ruling | None:
    """A claim that something is needed falls if most seeds do without it, even if they do a little worse."""
    if passes is None or statistics.verdict(int(passes.sum()), len(passes)).verdict != "supported":
        return None
    return "refuted", f"{passes.sum()} of {len(passes)} seeds {how}."


def _settle_location(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Ruling | None:
    wrong = wrong_beyond(measured, b)
    passes = None if wrong is None else wrong.mean(1) < FEW_WRONG
    ruling = _manages_without(passes, f"without it get under {FEW_WRONG:.0%} of bits wrong beyond training")
    if ruling is None and design(b)["initial_memory"] == "constant":
        return "inconclusive", (
            "With a constant initial memory and no location addressing all rows stay alike, so failure is decided "
            "in advance. Record both models with initial_memory=random."
        )
    return ruling


def _settle_heads(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Ruling | None:
    ruling = _manages_without(b.solved, "solve the task with few heads")
    if ruling is None and a.solved is not None and not a.solved.any():
        return "inconclusive", "No seed solves the task with many heads either."
    return ruling


def _settle_tie(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Ruling | None:
    """Ranks would tell 0.0001 bits from 0.001, although both are perfect."""
    own, other = (median_seed(measured.scores[one.name][0]["cost"]) for one in (a, b))
    if abs(own - other) >= TINY_BITS:
        return None
    return "inconclusive", f"The median seeds end at {own:.3g} and {other:.3g} bits, within {TINY_BITS} of each other."


def _count_parameters(measured: ComparisonScores, a: ModelSet, b: ModelSet) -> Ruling:
    counts = " and ".join(f"{one.parameters:,} at {design(one)['locations']:,} locations" for one in (a, b))
    if a.parameters == b.parameters:
        return "supported", f"The parameter counts are {counts}."
    return "refuted", f"The parameter counts are {counts}: a learned initial memory has parameters for each location."


_final_cost = lower("cost", "The difference in final cost, in bits per sequence,")

COMPARISONS = (
    ComparisonClaim("ntm-learns-faster", "An NTM learns faster than an LSTM.", PAPER_TASKS, _ntm_and_lstm, sooner),
    ComparisonClaim(
        "ntm-ends-lower",
        "An NTM ends at a lower cost than an LSTM.",
        ("copy", "recall", "sort"),
        _ntm_and_lstm,
        _final_cost,
        settle=_settle_tie,
    ),
    ComparisonClaim(
        "ntm-generalises-further", "An NTM generalises further than an LSTM.", ALGORITHMIC, _ntm_and_lstm, further
    ),
    ComparisonClaim(
        "ngram-advantage",
        "An NTM has a small, but significant, advantage over an LSTM.",
        ("ngrams",),
        _ntm_and_lstm,
        lower("excess_cost", "The difference in cost above Bayes, in bits per sequence,"),
    ),
    ComparisonClaim(
        "ngram-lstm-falls-behind",
        "An LSTM falls behind an NTM as the episode goes on.",
        ("ngrams",),
        _ntm_and_lstm,
        lower("late_excess", "The change in the difference in cost, in bits, from the first half to the second"),
    ),
    ComparisonClaim(
        "feedforward-learns-faster",
        "A feedforward controller learns recall faster than an LSTM controller.",
        ("recall",),
        _feedforward_and_lstm,
        sooner,
        part="controller",
    ),
    ComparisonClaim(
        "location-essential",
        "Location addressing is essential for generalisation on this task.",
        ALGORITHMIC,
        _with_and_without_location,
        further,
        part="mechanisms",
        settle=_settle_location,
    ),
    ComparisonClaim(
        "feedforward-needs-heads",
        "A feedforward controller needs many heads to sort.",
        ("sort",),
        _many_and_few_heads,
        _final_cost,
        part="heads",
        settle=_settle_heads,
    ),
    ComparisonClaim(
        "parameters-ignore-locations",
        "An NTM's parameter count does not grow with the number of locations.",
        PAPER_TASKS,
        _more_and_fewer_locations,
        part="locations",
        settle=_count_parameters,
    ),
    ComparisonClaim(
        "only-dnc-reuses-rows",
        "An NTM cannot reuse rows, so it fails where the data exceed its memory. A DNC does not.",
        STREAMS,
        _dnc_and_ntm,
        settle=settle_reuse,
        any_controller=True,
    ),
    ComparisonClaim(
        "dnc-generalises-as-far",
        "A DNC generalises to longer inputs at least as well as an NTM.",
        ALGORITHMIC + STREAMS,
        _dnc_and_ntm,
        no_less_far,
        any_controller=True,
    ),
)
