from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agentsettings.workspaces.models import AuditEvent, User, Workspace
from governor.runs.models import Run
from governor.support import services
from governor.support.admins.base import HistoryAdmin
from governor.support.links import as_id, in_a_row, link_to_list
from governor.support.lists import belongs_to
from governor.support.operations import Operation
from governor.support.staff import Power
from profiles.models import Profile


class RunAdmin(HistoryAdmin):
    list_display = ["id", "workspace", "profile", "person", "status", "source", "created_at"]
    list_filter = [
        belongs_to(Workspace, "workspace"), belongs_to(Profile, "profile"),
        belongs_to(User, "person"), belongs_to(Run, "parent"), "status", "source", "created_at",
    ]  # fmt: skip
    list_select_related = ["workspace", "profile", "person"]
    search_fields = ["workspace__slug", "profile__slug", "person__email"]
    search_help_text = "By id, its person's address, or its workspace's or profile's slug."
    is_searched_from_home = True
    # No free text: what a run was told, said or failed with can quote a personal memory.
    fields = [
        "id", "workspace", "profile", "profile_version", "person", "parent", "related",
        "source", "status", "failure", "created_at", "last_seen_at", "ended_at", "input_tokens",
        "output_tokens", "cost_usd",
    ]  # fmt: skip
    operation = Operation(
        name="cancel",
        title="Cancel run",
        done="Cancelled",
        consequence="Its token stops working, and unfinished runs that it started end too.",
        power=Power.CANCEL_RUN,
        service=services.cancel_run,
        applies_to=lambda run: run.is_unfinished,
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        bulky = ["prompt", "plan", "report", "answer", "diff", "pull_request_body"]
        return super().get_queryset(request).defer(*bulky)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        if pk := as_id(search_term.lower().strip().removeprefix("run").lstrip(" #")):
            return queryset.filter(pk=pk), False
        return super().get_search_results(request, queryset, search_term)

    @admin.display(description="See also")
    def related(self, run: Run) -> str:
        return in_a_row(
            link_to_list(Run, "Runs it started", parent=run.pk),
            link_to_list(AuditEvent, "Audit events", run=run.pk),
        )
