"""The admins for profiles, their versions, rules, and the runs made under them."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agentsettings.workspaces.models import AuditEvent, User, Workspace
from governor.runs.models import Run
from governor.support import services
from governor.support.admins.base import HistoryAdmin, Operation, ReadOnlyAdmin, as_json
from governor.support.lists import as_id, belongs_to, in_a_row, link_to_list
from governor.support.staff import Power
from profiles.models import Profile, ProfileVersion, StoredRule


class ProfileAdmin(ReadOnlyAdmin):
    list_display = ["name", "slug", "workspace", "default_agent", "version", "enabled"]
    list_filter = [
        belongs_to(Workspace, "workspace"), "enabled", "is_workspace_default", "built_in",
        "default_agent",
    ]  # fmt: skip
    list_select_related = ["workspace"]
    search_fields = ["name", "slug", "workspace__slug", "id__exact"]
    search_help_text = "By name, slug, id, or its workspace's slug."
    is_searched_from_home = True
    fields = [
        "id", "name", "slug", "workspace", "related", "description", "is_enabled",
        "is_workspace_default", "built_in", "default_agent", "version", "updated_at",
    ]  # fmt: skip
    operation = Operation(
        name="disable",
        title="Disable profile",
        done="Disabled",
        consequence="No run can start under it, and running ones are refused their next call. "
        "Schedules and automations that pin it start nothing. Its admins can enable it again.",
        power=Power.DISABLE_PROFILE,
        service=services.disable_profile,
        applies_to=lambda profile: profile.enabled,
    )

    @admin.display(description="Enabled", boolean=True)
    def is_enabled(self, profile: Profile) -> bool:
        """Without the field's help text, which speaks to someone editing it."""
        return bool(profile.enabled)

    @admin.display(description="See also")
    def related(self, profile: Profile) -> str:
        return in_a_row(
            link_to_list(ProfileVersion, "Versions", profile=profile.pk),
            link_to_list(Run, "Runs", profile=profile.pk),
            link_to_list(AuditEvent, "Audit events", profile=profile.pk),
        )


class ProfileVersionAdmin(HistoryAdmin):
    workspace_path = "profile__workspace"
    list_display = ["__str__", "profile", "workspace", "author", "note", "created_at"]
    list_filter = [belongs_to(Profile, "profile"), "created_at"]
    list_select_related = ["profile__workspace"]
    search_fields = ["profile__name", "profile__slug", "profile__workspace__slug", "author"]
    search_help_text = "By profile, author, or workspace's slug."
    fields = ["profile", "number", "author", "note", "created_at", "changed", "settings"]

    def workspace(self, version: ProfileVersion) -> Workspace:
        return version.profile.workspace

    def settings(self, version: ProfileVersion) -> str:
        return as_json(version.snapshot)


class RuleAdmin(ReadOnlyAdmin):
    list_display = ["name", "workspace", "effect", "mode", "updated_at"]
    list_filter = [belongs_to(Workspace, "workspace"), "effect", "mode"]
    list_select_related = ["workspace"]
    search_fields = ["name", "workspace__slug"]
    search_help_text = "By name, or its workspace's slug."
    fields = ["name", "workspace", "terms", "updated_at"]

    def terms(self, rule: StoredRule) -> str:
        return as_json(rule.as_json())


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
