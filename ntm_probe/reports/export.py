"""Tables as text: for people, for spreadsheets and for LaTeX. Users' text stays text in each."""

import numpy as np
import pandas as pd

from ntm_probe.display import LONG_TEXT, cell_text

PAGE_LETTERS, PAGE_ROWS = 70, 40  # About what fits on a page of an article.

_SHRUNK = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_MATHEMATICS = {"−": "-", "×": r"\times", "±": r"\pm", "≤": r"\leq", "≥": r"\geq", "∞": r"\infty", "→": r"\to"}
_MATHEMATICS |= {"β": r"\beta", "γ": r"\gamma", "σ": r"\sigma", "ρ": r"\rho", "²": "^2", "½": r"\frac{1}{2}"}
_LATEX = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},  # At the start of a row they would belong to the line break.
        **{letter: f"${command}$" for letter, command in _MATHEMATICS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "\n": " ",
    }
)


def cell_texts(table: pd.DataFrame) -> list[list[str]]:
    """The rows as people read them. A seed is a name, so its digits are not grouped."""
    table = table.astype({"seed": str}) if "seed" in table else table
    return [[cell_text(value) for value in row] for row in table.astype(object).itertuples(index=False)]


def is_numeric(column: pd.Series) -> bool:
    """Whether to set the column flush right."""
    return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float")


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def defuse(value: object) -> object:
        if isinstance(value, np.ndarray):  # Printed as it is, a long one would lose its middle.
            return value.tolist()
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    cells = [[defuse(value) for value in row] for row in table.astype(object).itertuples(index=False)]
    safe = pd.DataFrame(cells, columns=[defuse(name) for name in table.columns], dtype=object)
    return safe.to_csv(index=False, lineterminator="\n")


def to_latex(table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package. A wide one shrinks to the line, and a long one is cut into pages.

    It does not use pandas' escaping, which leaves <, > and Greek letters for LaTeX to misprint or refuse.
    """
    header, rows = [str(name) for name in table.columns], cell_texts(table)
    layout = "".join(
        "r" if is_numeric(column) else "p{5cm}" if any(len(row[place]) > LONG_TEXT for row in rows) else "l"
        for place, (_, column) in enumerate(table.items())
    )
    first, *others = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in [header, *rows])
    widths = [min(max(map(len, column)), LONG_TEXT) for column in zip(header, *rows, strict=True)]
    is_wide, parts = sum(widths) + 2 * len(widths) > PAGE_LETTERS, []
    for start in range(0, max(len(others), 1), PAGE_ROWS):
        body = [r"\toprule", first, r"\midrule", *others[start : start + PAGE_ROWS], r"\bottomrule"]
        part = "\n".join([rf"\begin{{tabular}}{{{layout}}}", *body, r"\end{tabular}"])
        parts.append(f"{_SHRUNK}{{%\n{part}}}" if is_wide else part)
    packages = "booktabs, graphicx" if is_wide else "booktabs"
    return rf"% Needs \usepackage{{{packages}}}." + "\n" + "\n\n".join(parts) + "\n"
