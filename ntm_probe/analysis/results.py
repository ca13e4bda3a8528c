"""The table that an analysis returns."""

from importlib import import_module

import pandas as pd


class Result(pd.DataFrame):
    """A DataFrame that a notebook shows with its `attrs["notes"]`. All that is derived from it is a plain DataFrame."""

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Result":
        result = cls(table)
        result.attrs = table.attrs
        return result

    def _repr_html_(self) -> str:
        return import_module("ntm_probe.reports.notebook").table_html(self)  # Display alone may reach rightwards.
