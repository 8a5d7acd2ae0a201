from django.contrib import admin
from django.utils import timezone

from agentsettings.workspaces.models import ApiToken, User, Workspace
from governor.runs.queue.models import RunnerToken
from governor.support import services
from governor.support.admins.base import ReadOnlyAdmin
from governor.support.lists import belongs_to
from governor.support.operations import Operation
from governor.support.staff import Power


def _is_usable(token: ApiToken) -> bool:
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
