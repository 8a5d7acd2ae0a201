"""The Usage page."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone

from agentsettings.web.forms import errors_beside_fields
from agentsettings.web.rendering import form_status, paginate, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.usage.figures import Figures
from governor.runs.usage.totals import this_month, utc_day
from governor.spend.charts import chart_of
from governor.spend.questions import QuestionForm, usage_csv
from governor.spend.reports import DAY, GROUPINGS, Question, Row, usage_rows

PER_PAGE = 50
UNNAMED = {
    "team": "No team",
    "project": "A deleted project",
    "profile": "No profile",
    "model": "Model not named",
}


@dataclass(frozen=True)
class Line:
    cells: list[tuple[str, str]]
    """Each name, and a note on it."""
    figures: Figures
    share: float
    """As a percentage of the dearest row."""
    runs_query: str


@page(get=Right.READ)
def usage(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = QuestionForm(request.GET)
    groupings = GROUPINGS if actor.is_admin else [each for each in GROUPINGS if each != "person"]
    is_valid = form.is_valid()
    by = form.cleaned_data.get("by") or ("person" if actor.is_admin else "project",)
    last_month_end = this_month() - timedelta(days=1)
    context: dict[str, Any] = {"form": form, "by": by, "groupings": groupings}
    context["periods"] = [
        ("This month", this_month(), utc_day(timezone.now())),
        ("Last month", last_month_end.replace(day=1), last_month_end),
    ]
    if is_valid:
        question = replace(form.question(actor), by=by)
        form.data = {"since": question.since, "until": question.until}  # Shows the days it chose.
        with errors_beside_fields(form):
            context |= _answer(request, actor, question)
    return render_page(request, "spend/usage.html", context, status=form_status(form))


@page(get=Right.READ)
def usage_export(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    return usage_csv(request, actor)


def _answer(request: HttpRequest, actor: Actor, question: Question) -> dict[str, Any]:
    rows, days = usage_rows(actor, question), usage_rows(actor, replace(question, by=(DAY,)))
    shown = paginate(request, rows, PER_PAGE)
    most = max((row.figures.micros for row in rows), default=0)
    return {
        "question": question,
        "total": sum((day.figures for day in days), Figures()),
        "chart": chart_of(question, days) if days else None,
        "page": shown,
        "lines": [_line(question, row, most) for row in shown],
    }


def _line(question: Question, row: Row, most: int) -> Line:
    cells = []
    for grouping, name in row.names.items():
        note = "left" if grouping == "person" else "deleted"
        cells.append((name or UNNAMED[grouping], note if grouping in row.gone else ""))
    share = round(100 * row.figures.micros / (most or 1), 1)
    return Line(cells, row.figures, share, _runs_query(question, row))


def _runs_query(question: Question, row: Row) -> str:
    """The Runs page has no filter for “none”, so such a row has no query."""
    if not all(row.names.values()):
        return ""
    filters = {"charged_to" if by == "profile" else by: name for by, name in row.names.items()}
    day = filters.pop(DAY, None)
    return urlencode({"since": day or question.since, "until": day or question.until, **filters})
