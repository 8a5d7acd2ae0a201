from datetime import date
from typing import Any

from django.http import StreamingHttpResponse
from ninja import Field, Query, Router, Schema

from agentsettings.workspaces.endpoints import ApiRequest
from governor.spend.questions import QuestionForm, usage_csv
from governor.spend.reports import GROUPINGS, amounts, usage_rows, usage_total

router = Router(tags=["usage"])


class UsageQuery(Schema):
    """`QuestionForm` reads these, so that the API takes just what the page does."""

    since: str = Field("", description="The first day in UTC, as 2026-03-01.")
    until: str = Field("", description="The last day. With neither, the period is this month.")
    by: list[str] = Field([], description=f"Any of {', '.join(GROUPINGS)}, with commas between.")


class UsageFigures(Schema):
    cost_usd: float = Field(description="Reported plus estimated. It leaves out what is unpriced.")
    reported_usd: float
    estimated_usd: float
    tokens: int = Field(description="Input plus output.")
    input_tokens: int
    output_tokens: int
    unpriced_tokens: int = Field(description="Those of a model with no price.")
    runs: int = Field(
        description="Each counts once, on its first day and under the model that it used most "
        "then. So a row can have a cost and no runs."
    )
    unpriced_runs: int = Field(description="Those whose cost is unknown, in whole or in part.")
    unreported_runs: int = Field(description="Those of the unpriced that said nothing.")


class UsageRow(UsageFigures):
    person: str | None = None
    team: str | None = None
    project: str | None = None
    profile: str | None = None
    model: str | None = None
    day: str | None = None
    gone: list[str] = Field(description="The keys that name what has left or been deleted.")


class UsageOut(Schema):
    since: date
    until: date
    by: list[str]
    total: UsageFigures
    items: list[UsageRow]
    count: int


@router.get("/usage", response=UsageOut, exclude_unset=True)
def read_usage(request: ApiRequest, query: Query[UsageQuery]) -> dict[str, Any]:
    """Sums cost, tokens and runs. A member gets only their own.

    Spend counts on the day that it happened, for the teams that its person was in when the run
    first reported. A person in two teams counts in full for each, so teams can add up to more than
    `total`. A judge counts under the profile of the run that it judges. An answer of more than
    50,000 rows is refused.
    """
    question = QuestionForm(request.GET).question(request.auth)
    rows = usage_rows(request.auth, question)
    total = amounts(usage_total(request.auth, question))
    return {**vars(question), "total": total, "items": [r.flat() for r in rows], "count": len(rows)}


@router.get("/usage/export")
def export_usage(request: ApiRequest, query: Query[UsageQuery]) -> StreamingHttpResponse:
    """The same rows, as CSV."""
    return usage_csv(request, request.auth)
