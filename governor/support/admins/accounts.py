"""The admins for workspaces, their people, and their API and runner tokens."""

from collections.abc import Iterable, Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Model
from django.utils import timezone
from django.utils.html import format_html_join

from agentsettings.workspaces.models import ApiToken, AuditEvent, Membership, User, Workspace
from governor.runs.models import Machine, Run, RunnerToken
from governor.support import services
from governor.support.admins.base import Operation, ReadOnlyAdmin, ReasonForm
from governor.support.lists import belongs_to, in_a_row, link, link_to_list
from governor.support.staff import Power
from profiles.models import Profile, StoredRule


class TransferForm(ReasonForm):
    new_owner = forms.ModelChoiceField(
        User.objects.none(),
        help_text="Its active members, apart from staff.",
        error_messages={"invalid_choice": "Choose an active member who is not staff."},
    )
    field_order = ["new_owner", "reason"]

    def __init__(self, data: Any, rows: Sequence[Any]) -> None:
        super().__init__(data, rows)
        field: Any = self.fields["new_owner"]
        field.queryset = services.possible_owners(rows[0])
        if not field.queryset.exists():
            field.help_text = "Nobody can take it: it has no active member who is not staff."


class WorkspaceAdmin(ReadOnlyAdmin):
    workspace_path = "pk"
    list_display = ["name", "slug", "autonomy_level", "created_at"]
    list_filter = ["autonomy_level", "is_example", "created_at"]
    search_fields = ["name", "slug", "id__exact"]
    search_help_text = "By name, slug or id."
    is_searched_from_home = True
    fields = [
        "id", "name", "slug", "related", "members", "autonomy_level", "audit_retention_days",
        "created_at",
    ]  # fmt: skip
    operation = Operation(
        name="transfer",
        title="Transfer ownership",
        done="Transferred",
        consequence="The member you choose becomes its only owner. Its other owners become admins.",
        power=Power.TRANSFER_WORKSPACE,
        service=services.transfer_ownership,
        form=TransferForm,
        in_bulk=False,
    )

    def members(self, workspace: Workspace) -> str:
        rows = workspace.memberships.select_related("user", "permission").order_by("user__email")
        return _with_roles((each.user, _standing(each)) for each in rows)

    @admin.display(description="See also")
    def related(self, workspace: Workspace) -> str:
        return in_a_row(
            link_to_list(Profile, "Profiles", workspace=workspace.pk),
            link_to_list(StoredRule, "Rules", workspace=workspace.pk),
            link_to_list(Run, "Runs", workspace=workspace.pk),
            link_to_list(ApiToken, "API tokens", workspace=workspace.pk),
            link_to_list(Machine, "Machines", workspace=workspace.pk),
            link_to_list(RunnerToken, "Runner tokens", workspace=workspace.pk),
            link_to_list(AuditEvent, "Audit events", workspace=workspace.pk),
        )


class UserAdmin(ReadOnlyAdmin):
    workspace_path = None
    list_display = ["email", "name", "is_active", "is_staff", "last_login"]
    list_filter = ["is_active", "is_staff", "has_host_trust"]
    search_fields = ["email", "name", "id__exact"]
    search_help_text = "By address, name or id."
    is_searched_from_home = True
    fields = [
        "id", "email", "email_verified", "name", "related", "workspaces", "is_active", "is_staff",
        "has_host_trust", "last_login", "created_at",
    ]  # fmt: skip
    operation = Operation(
        name="revoke",
        title="Revoke API tokens",
        done="Revoked the API tokens of",
        consequence="Every API token of theirs stops working, in every workspace. "
        "The runs that those launched are cancelled. They can still sign in.",
        power=Power.REVOKE_API_TOKEN,
        service=services.revoke_api_tokens_of,
        applies_to=lambda user: user.api_tokens.usable().exists(),
    )

    def workspaces(self, user: User) -> str:
        rows = Membership.objects.filter(user=user).select_related("content_object", "permission")
        return _with_roles(
            (each.content_object, each.role) for each in rows.order_by("content_object")
        )

    @admin.display(description="See also")
    def related(self, user: User) -> str:
        return in_a_row(
            link_to_list(Run, "Runs", person=user.pk),
            link_to_list(ApiToken, "API tokens", user=user.pk),
            link_to_list(AuditEvent, "Audit events", q=user.email),
        )


def _is_usable(token: ApiToken | Machine) -> bool:
    return token.ended_at is None and token.expires_at > timezone.now()


class ApiTokenAdmin(ReadOnlyAdmin):
    list_display = ["name", "user", "workspace", "scope", "usable", "last_used_at"]
    list_filter = [belongs_to(Workspace, "workspace"), belongs_to(User, "user"), "scope"]
    list_select_related = ["workspace", "user"]
    search_fields = ["name", "user__email", "workspace__slug"]
    search_help_text = "By name, its person's address, or its workspace's slug."
    fields = [
        "name", "user", "workspace", "scope", "usable", "last_used_at", "created_at", "expires_at",
        "ended_at",
    ]  # fmt: skip
    operation = Operation(
        name="revoke",
        title="Revoke token",
        done="Revoked",
        consequence="It stops working at once, and the runs that it launched are cancelled. "
        "Its person can make another.",
        power=Power.REVOKE_API_TOKEN,
        service=services.revoke_api_token,
        applies_to=_is_usable,
    )

    @admin.display(boolean=True)
    def usable(self, token: ApiToken) -> bool:
        return _is_usable(token)


class MachineAdmin(ReadOnlyAdmin):
    list_display = ["name", "user", "workspace", "version", "usable", "last_seen_at"]
    list_filter = [belongs_to(Workspace, "workspace"), belongs_to(User, "user")]
    list_select_related = ["workspace", "user"]
    search_fields = ["name", "user__email", "workspace__slug"]
    search_help_text = "By name, its person's address, or its workspace's slug."
    fields = [
        "name", "user", "workspace", "system", "version", "clients", "usable", "last_seen_at",
        "created_at", "expires_at", "ended_at",
    ]  # fmt: skip

    @admin.display(boolean=True)
    def usable(self, machine: Machine) -> bool:
        return _is_usable(machine)


class RunnerTokenAdmin(ReadOnlyAdmin):
    list_display = ["name", "workspace", "usable", "created_at"]
    list_filter = [belongs_to(Workspace, "workspace")]
    list_select_related = ["workspace"]
    search_fields = ["name", "workspace__slug"]
    search_help_text = "By name, or its workspace's slug."
    fields = ["name", "workspace", "groups", "issued_by", "usable", "created_at", "revoked_at"]
    operation = Operation(
        name="revoke",
        title="Revoke token",
        done="Revoked",
        consequence="Its runners are turned away at once, and their runs are retried or failed.",
        power=Power.REVOKE_RUNNER_TOKEN,
        service=services.revoke_runner_token,
        applies_to=lambda token: token.revoked_at is None,
    )

    @admin.display(boolean=True)
    def usable(self, token: RunnerToken) -> bool:
        return token.revoked_at is None


def _standing(member: Membership) -> str:
    marks = {
        "staff": member.user.is_staff,
        "deactivated": not member.user.is_active,
        "unverified": not member.user.email_verified,
    }
    return ", ".join([member.role, *(mark for mark, applies in marks.items() if applies)])


def _with_roles(pairs: Iterable[tuple[Model, str]]) -> str:
    lines = format_html_join("", "<div>{}, {}</div>", ((link(row), role) for row, role in pairs))
    return lines or "None"
