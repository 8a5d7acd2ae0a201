"""Choosing one of more rows than a page should list."""

from dataclasses import dataclass
from typing import Any, Self

from django import forms
from django.db.models import QuerySet

LISTED = 50


@dataclass(frozen=True)
class Options:
    labels: dict[str, str]
    has_more: bool

    @classmethod
    def first_of(cls, rows: QuerySet[Any, Any]) -> Self:
        """`rows` are values with their labels."""
        first = list(rows[: LISTED + 1])
        return cls({str(value): label for value, label in first[:LISTED]}, len(first) > LISTED)


class Picker(forms.Widget):
    """A select of the first rows. If there are more, a box asks `search_url` for its matches.

    What is in `kept`, such as the current choice, is always listed, so saving never drops it.
    """

    template_name = "forms/picker.html"

    def __init__(self, rows: QuerySet[Any, Any], *, kept: dict[str, str], search_url: str) -> None:
        super().__init__()
        self.rows, self.kept, self.search_url = rows, kept, search_url

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        options, kept = Options.first_of(self.rows), self.kept
        if options.has_more:
            others = {key: label for key, label in options.labels.items() if key not in kept}
            options = Options(others, has_more=True)
        else:
            kept = {key: label for key, label in kept.items() if key not in options.labels}
        context = {"options": options, "kept": kept, "search_url": self.search_url}
        return super().get_context(name, value, attrs) | context
