import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from ntm_probe.reports.export import cell_texts, to_csv, to_latex

TABLE = pd.DataFrame(
    {
        "name": ["<b>a&b $x$", "=1+1", r"[\input{x}_~^ γ 5%"],
        "seed": [0, 1, 1000],
        "=2+2": [-0.123456789, np.inf, np.nan],
        "solved_at": pd.array([12000, None, 7], "Int64"),
    }
)


def test_csv_keeps_numbers_whole_and_formulas_as_text():
    assert list(csv.reader(io.StringIO(to_csv(TABLE)))) == [
        ["name", "seed", "'=2+2", "solved_at"],
        ["<b>a&b $x$", "0", "-0.123456789", "12000"],
        ["'=1+1", "1", "inf", ""],
        [r"[\input{x}_~^ γ 5%", "1000", "", "7"],
    ]


def test_latex_escapes_every_name():
    assert to_latex(TABLE).splitlines()[1:] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"name & seed & =2+2 & solved\_at \\",
        r"\midrule",
        r"\textless{}b\textgreater{}a\&b \$x\$ & 0 & $-$0.123 & 12,000 \\",
        r"=1+1 & 1 & $\infty$ & -- \\",
        r"{[}\textbackslash{}input\{x\}\_\textasciitilde{}\textasciicircum{} $\gamma$ 5\% & 1000 & -- & 7 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_an_empty_table_keeps_its_header():
    assert to_csv(TABLE[:0]) == "name,seed,'=2+2,solved_at\n"
    assert cell_texts(TABLE[:0]) == []


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text('=+-@ \t\n,"a&\\', min_size=1, max_size=6))
def test_any_name_stays_one_cell(name):
    table = pd.DataFrame({"name": [name], "cost": [1]})
    (cell, _) = list(csv.reader(io.StringIO(to_csv(table))))[1]
    assert cell.removeprefix("'") == name and not cell.lstrip().startswith(tuple("=+-@"))
    assert to_latex(table).splitlines()[5].replace(r"\&", "").count("&") == 1
