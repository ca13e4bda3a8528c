"""A comparison in plain sentences, for a report.

A difference is stated only where its corrected p is below 0.05. Where it is not, the sentence says "not clear", and
never that there is none.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.scores import TINY_BITS
from ntm_probe.display import cell_text
from ntm_probe.reports.blocks import Text
from ntm_probe.reports.results import TaskResults
from ntm_probe.wording import MOST_LISTED, briefly, counted, listing, percent

TINY_SHARE = 0.001  # Of the bits. A smaller effect is not spelt out.
MOST_TIMES = 1e6  # A larger ratio comes only of seeds that were solved before any training.

Row = Mapping[str, Any]


def settings_sentence(results: TaskResults) -> str:
    """Which settings of a grid matter. Empty if there is no grid."""
    if results.comparison is None:
        return ""
    rows = results.comparison.table.query("term == 'setting'")
    if rows.empty:
        return ""
    matter = dict.fromkeys(str(row["a"]).partition("=")[0] for row in _clear(rows) if not _is_tiny(row))
    if len(matter) > 1:
        return f"The settings {listing(matter)} clearly matter."
    return f"The setting {listing(matter)} clearly matters." if matter else "No setting clearly matters."


def between_settings(results: TaskResults) -> list[Text]:
    """A line for each setting of a grid that matters, then one for all the rest."""
    if results.comparison is None:
        return []
    table, lines, others = results.comparison.table, [], dict[str, list[str]]()
    for (grid, a, b), rows in table[table["term"] == "setting"].groupby(["grid", "a", "b"], sort=False):
        within = f" in {grid}" if table["grid"].nunique() > 1 else ""
        if effects := _effects(rows):
            lines.append(Text(f"Against {b}, {a} {listing(effects)}.", f"{str(a).partition('=')[0]} matters{within}."))
        else:
            opening = "Only tiny effects are clear" if _clear(rows) else "No effect is clear"
            others.setdefault(opening, []).append(f"{a} (against {str(b).partition('=')[2]}){within}")
    rest = [f"{opening} for {listing(names, 'or')}." for opening, names in others.items()]
    interactions = table[table["term"] == "interaction"]
    clear = _clear(interactions)
    if pairs := dict.fromkeys(row["a"].replace(" at ", " with ") for row in clear if not _is_tiny(row)):
        rest.append(f"Settings interact: {listing(pairs)}.")
    elif len(interactions):
        rest.append("Only tiny interactions are clear." if clear else "No interaction between settings is clear.")
    return [*lines, Text(" ".join(rest))] if rest else lines


def between_models(results: TaskResults) -> list[Text]:
    """A line for each pair of models that differ, then one for all the rest."""
    if results.comparison is None:
        return []
    pairs = results.comparison.table.query("term == 'pair'")
    lines, others, tests = [], dict[str, list[str]](), int(pairs["effect"].notna().sum())
    for pair, rows in pairs.groupby(["a", "b"], sort=False):
        a, b = map(results.label, pair)
        if effects := _effects(rows):
            lines.append(Text(f"Against {b}, {a} {listing(effects)}."))
            continue
        opening = "No difference is clear"
        if _clear(rows):
            opening = "Only tiny differences are clear"
        elif statistics.too_few_seeds(*rows[["seeds_a", "seeds_b"]].iloc[0].dropna().astype(int), tests=tests):
            opening = "The seeds are too few to decide"
        others.setdefault(opening, []).append(f"between {a} and {b}")
    rest = [f"{opening} {briefly(names, f'in {len(names)} pairs', 'or')}." for opening, names in others.items()]
    if len(lines) > MOST_LISTED:
        rest.insert(0, f"There are clear differences in {counted(len(lines) - MOST_LISTED, 'more pair')}.")
    return [*lines[:MOST_LISTED], Text(" ".join(rest))] if rest else lines


def _clear(rows: pd.DataFrame) -> list[Row]:
    return rows[(rows["p"] < statistics.ALPHA) & rows["effect"].notna()].to_dict("records")


def _is_tiny(row: Row) -> bool:
    if row["measure"] in ("solved", "solved_at"):
        return False
    return abs(row["effect"]) < (TINY_SHARE if row["measure"].startswith("wrong_share") else TINY_BITS)


def _effects(rows: pd.DataFrame) -> list[str]:
    """How `a` differs from `b`. Wrong bits speak in place of the cost at their size, which punishes confidence."""
    notable, phrases = {row["measure"]: row for row in _clear(rows) if not _is_tiny(row)}, []
    for measure, row in notable.items():
        wrong = f"wrong_share at {measure.partition(' at ')[2]}"
        is_cost_beside_wrong_bits = wrong != measure and wrong in rows["measure"].array
        if not is_cost_beside_wrong_bits:
            phrases.append(_effect(row))
        elif wrong not in notable:
            phrases.append(f"{_effect(row)} (with no clear gap in wrong bits)")
    return phrases


def _effect(row: Row) -> str:
    effect, (score, _, sizes) = row["effect"], row["measure"].partition(" at ")
    if score == "solved":
        shares = f"{percent(row['value_a'])} of seeds against {percent(row['value_b'])}"
        return f"solves {'more' if effect > 0 else 'less'} often ({shares})"
    if score == "wrong_share":
        shares = f"{percent(row['value_a'])} against {percent(row['value_b'])}"
        return f"gets {'more' if effect > 0 else 'fewer'} bits wrong at {sizes} ({shares})"
    if score == "solved_at":
        return f"learns {'faster' if effect < 1 else 'more slowly'}{_times(row)}"
    costs = f"{cell_text(row['value_a'])} bits against {cell_text(row['value_b'])}"
    return f"costs {'less' if effect < 0 else 'more'} at {sizes or 'the training sizes'} ({costs})"


def _times(row: Row) -> str:
    """The two medians; or, where unsolved seeds hide one, the least ratio that the interval allows."""
    if np.isfinite([row["value_a"], row["value_b"]]).all():
        return f" (a median of {row['value_a']:,.0f} sequences against {row['value_b']:,.0f})"
    least = row["low"] if row["effect"] > 1 else 1 / max(row["high"], np.finfo(float).tiny)
    return f" (at least {cell_text(least)} times)" if 1 < least < MOST_TIMES else ""
