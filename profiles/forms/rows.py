"""A control for a list of small records, to which people add and remove rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django import forms

from agentsettings.text import unix_newlines

Row = dict[str, str]


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    placeholder: str = ""
    is_prose: bool = False


class Rows(forms.Widget):
    template_name = "profiles/fields/rows.html"
    use_fieldset = True

    def __init__(self, noun: str, columns: Sequence[Column]) -> None:
        super().__init__()
        self.noun, self.columns = noun, columns

    def templates(self) -> dict[str, Row]:
        """What each Add button starts its row with."""
        return {self.noun: {}}

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return {
            "name": name,
            "noun": self.noun,
            "rows": [self._cells(row) for row in value or []],
            "templates": {noun: self._cells(row) for noun, row in self.templates().items()},
        }

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        """Empty cells are left out, and so are rows with nothing else."""
        typed = (data.getlist(f"{name}_{column.key}") for column in self.columns)
        rows = (
            {
                column.key: unix_newlines(text) if column.is_prose else text.strip()
                for column, text in zip(self.columns, cells, strict=True)
                if text.strip()
            }
            for cells in zip_longest(*typed, fillvalue="")
        )
        return [row for row in rows if row]

    def _cells(self, row: Row) -> list[tuple[Column, str]]:
        return [(column, row.get(column.key, "")) for column in self.columns]
