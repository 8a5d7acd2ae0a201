"""What the page, the API and the CSV are asked, and the CSV that answers it."""

from datetime import date
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone

from agentsettings.web.exports import export
from agentsettings.workspaces.access import Actor
from governor.runs.usage.totals import this_month, utc_day
from governor.spend.reports import AMOUNTS, GROUPINGS, Question, first_day, usage_rows


class DayField(forms.DateField):
    def __init__(self, label: str) -> None:
        super().__init__(
            label=label,
            required=False,
            input_formats=["%Y-%m-%d"],
            widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
            error_messages={"invalid": "Give a day, such as 2026-03-01."},
        )


class GroupingsField(forms.Field):
    """Given several times, or once with commas."""

    widget = forms.MultipleHiddenInput

    def clean(self, value: Any) -> tuple[str, ...]:
        names = [name.strip() for each in value or () for name in each.split(",") if name.strip()]
        if not set(names) <= set(GROUPINGS):
            raise ValidationError(f"Choose from {', '.join(GROUPINGS)}.")
        return tuple(dict.fromkeys(names))


class QuestionForm(forms.Form):
    since = DayField("From")
    until = DayField("To")
    by = GroupingsField(required=False)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This is before the first day.")

    def question(self, actor: Actor) -> Question:
        """With neither day, it is this month. With one, the period is open at its other end."""
        if not self.is_valid():
            raise ValidationError(self.errors.as_data())
        since: date | None = self.cleaned_data["since"]
        until: date | None = self.cleaned_data["until"]
        if since is None:
            since = min(first_day(actor) or until, until) if until else this_month()
        until = until or max(utc_day(timezone.now()), since)
        return Question(since, until, self.cleaned_data["by"])


def usage_csv(request: HttpRequest, actor: Actor) -> StreamingHttpResponse:
    question = QuestionForm(request.GET).question(actor)
    rows = (row.flat() | {"gone": " ".join(row.gone)} for row in usage_rows(actor, question))
    name = f"usage-{question.since}-{question.until}"
    return export(request, name, [*question.by, *AMOUNTS, "gone"], [rows])
