"""The audit log, as far as staff may read it.

An agent can copy a personal memory into anything it writes, such as a tool's arguments. So text
is shown only for the kinds of event named here, and a new kind shows none.
"""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from agentsettings.common.autonomy import NO_SUCH_TOOL
from agentsettings.workspaces.audit_search import REACH
from agentsettings.workspaces.models import AuditEvent, Workspace
from agentsettings.workspaces.models.audit import Outcome, action_wordings
from governor.runs.models import Run
from governor.support.admins.base import HistoryAdmin, as_json
from governor.support.lists import BelongsTo, NewestFirst, belongs_to, link_to
from profiles.models import Profile

WITHHELD = "(withheld)"
# Written by people, about things that staff can read anyway.
OPEN_KINDS = [
    "host_trust", "invitation", "member", "profile", "rule", "runner_token", "support", "token",
    "workspace",
]  # fmt: skip
# Named by people or by the app, but their details can hold a credential or an agent's words.
NAMED_KINDS = ["channel", "deploy_secret", "mcp", "run", "script", "secret"]
GATEWAY_KINDS = ["session", "tool"]
SHOWN = {
    "target": {*OPEN_KINDS, *NAMED_KINDS, *GATEWAY_KINDS},
    "rule": {*OPEN_KINDS, *GATEWAY_KINDS},
    "detail": {*OPEN_KINDS},
}


class KindFilter(admin.SimpleListFilter):
    title = parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        kinds = sorted({_kind_of(action) for action in action_wordings()})
        return [(kind, kind.replace("_", " ").capitalize()) for kind in kinds]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(action__startswith=f"{self.value()}.") if self.value() else queryset


class OutcomeFilter(admin.SimpleListFilter):
    """Django's own would read the whole table to learn its choices."""

    title = parameter_name = "outcome"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Outcome.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(outcome=self.value()) if self.value() else queryset


class EventList(NewestFirst):
    def horizon(self, request: HttpRequest, start: dict[str, int]) -> int | None:
        """As on a workspace's own page, filters with no index look at only so many events."""
        indexed = AuditEvent.objects.filter(**start)
        for spec in self.filter_specs:
            if isinstance(spec, BelongsTo):
                indexed = spec.queryset(request, indexed)
        return indexed.values_list("pk", flat=True)[REACH - 1 :].first()


class AuditEventAdmin(HistoryAdmin):
    list_display = ["created_at", "workspace", "actor", "action", "subject", "outcome"]
    list_filter = [
        belongs_to(Workspace, "workspace"), belongs_to(Profile, "profile"), belongs_to(Run, "run"),
        "created_at", OutcomeFilter, KindFilter,
    ]  # fmt: skip
    list_select_related = ["workspace"]
    # No column that can be withheld, because a search would confirm a guess at its text.
    search_fields = ["actor", "action"]
    search_help_text = "By who acted, or by action. For one workspace, start from its page."
    fields = [
        "created_at", "workspace", "actor", "action", "subject", "outcome", "why", "run", "profile",
        "details",
    ]  # fmt: skip

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return EventList

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        context["subtitle"] = f"Event {context['original'].pk}"  # Its str() quotes its target.
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="Target")
    def subject(self, event: AuditEvent) -> Any:
        return _shown(event, "target")

    @admin.display(description="Rule or reason")
    def why(self, event: AuditEvent) -> Any:
        return _shown(event, "rule") or "-"

    def details(self, event: AuditEvent) -> str:
        detail = _shown(event, "detail")
        return WITHHELD if detail is WITHHELD else as_json(detail) if detail else "-"

    def run(self, event: AuditEvent) -> str:
        return link_to(Run, event.run_id, f"run {event.run_id}") if event.run_id else "-"

    def profile(self, event: AuditEvent) -> str:
        profile = Profile.objects.filter(pk=event.profile_id or 0).first()
        return link_to(Profile, profile.pk, profile) if profile else "-"


def _kind_of(action: str) -> str:
    return action.partition(".")[0]


def _shown(event: AuditEvent, column: str) -> Any:
    value = getattr(event, column)
    is_made_up_by_agent = column == "target" and event.rule == NO_SUCH_TOOL
    is_open = _kind_of(event.action) in SHOWN[column] and not is_made_up_by_agent
    return value if is_open or not value else WITHHELD
