"""The typed results of the analyses. A public function returns one as a DataFrame, with its other fields in `attrs`."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import pandas as pd

from ntm_probe.display import with_notes
from ntm_probe.errors import ProbeError


@dataclass(frozen=True, eq=False)
class Result:
    """A subclass adds what its figure and a report need to know beside the rows."""

    made_by: ClassVar[str]  # The public function.

    table: pd.DataFrame
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Other tables become plain lists, since pandas compares `attrs`, and saves them as JSON."""
        facts = {name: value for name, value in vars(self).items() if name not in ("table", "notes")}
        facts |= {name: value.to_dict("list") for name, value in facts.items() if isinstance(value, pd.DataFrame)}
        return with_notes(self.table, self.notes, **facts)

    @classmethod
    def of(cls, table: Any) -> Self:
        """The result behind a table that the public function returned, or some rows of it. A result passes through."""
        if isinstance(table, cls):
            return table
        wanted = f"expected the table that ntm_probe.{cls.made_by}(...) returns"
        if not isinstance(table, pd.DataFrame):
            raise ProbeError(f"{wanted}, not a {type(table).__name__}")
        types: dict[str, Any] = {field.name: field.type for field in fields(cls) if field.name != "table"}
        if table.empty or types.keys() - table.attrs.keys():
            raise ProbeError(f"{wanted}, or some rows of it; this one is empty, another table, or was read from a file")
        facts = {name: table.attrs[name] for name in types}
        facts |= {name: pd.DataFrame(facts[name]) for name, kind in types.items() if kind is pd.DataFrame}
        return cls(pd.DataFrame(table), **facts)  # Without its `attrs`, which pandas would copy at every operation.
