"""What staff may change. Each calls the service that the pages call, and logs who and why."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.common.text import one_line
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    find_actor,
    members_of,
    set_role,
    why_barred,
    writing,
)
from agentsettings.workspaces.models import ApiToken, Role, User, Workspace
from agentsettings.workspaces.services.members import member_set_role
from agentsettings.workspaces.services.tokens import token_revoke
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.models import Run, RunnerToken
from governor.runs.runner_tokens import runner_token_revoke
from governor.support.staff import Power
from governor.triggers.models import WorkflowRun
from governor.triggers.workflows.running import workflow_cancel
from profiles.models import Profile
from profiles.selectors import get_profile
from profiles.services.editing import profile_update


class SupportAction(audit.Action):
    PROFILE_DISABLED = "support.profile_disabled", "disabled profile"
    RUN_CANCELLED = "support.run_cancelled", "cancelled"
    TOKEN_REVOKED = "support.token_revoked", "revoked the API token"
    RUNNER_TOKEN_REVOKED = "support.runner_token_revoked", "revoked the runner token"
    OWNERSHIP_TRANSFERRED = "support.ownership_transferred", "transferred ownership to"


@dataclass(frozen=True)
class Intervention:
    """A member of staff, and their reason for stepping in."""

    staff: User
    reason: str

    @contextmanager
    def writing(self, workspace: Workspace, power: Power) -> Iterator[Actor]:
        """Gives the staff member an owner's rights for one change, without making them a member."""
        if not power.is_held_by(self.staff):
            raise Forbidden("Only support staff may do this.")
        if lack := why_barred(self.staff, workspace):
            raise Forbidden(f"{workspace} has a sign-in requirement, and your account {lack}.")
        if not one_line(self.reason):
            raise ValidationError({"reason": "Say why."})
        actor = Actor(self.staff, workspace, Role.OWNER, is_lent=True)
        with writing(actor, Right.OWN):
            yield actor

    def record(
        self,
        actor: Actor,
        action: SupportAction,
        target: object,
        detail: Mapping[str, Any] | None = None,
        **columns: Any,
    ) -> None:
        audit.record(actor, action, target, detail, rule=one_line(self.reason), **columns)


def disable_profile(by: Intervention, profile: Profile) -> None:
    with by.writing(profile.workspace, Power.DISABLE_PROFILE) as actor:
        if not get_profile(actor, pk=profile.pk).enabled:
            raise Conflict("It is already disabled.")
        profile = profile_update(actor, profile, {"enabled": False})
        by.record(actor, SupportAction.PROFILE_DISABLED, profile.slug, profile_id=profile.pk)


def cancel_run(by: Intervention, run: Run) -> None:
    with by.writing(run.workspace, Power.CANCEL_RUN) as actor:
        run_cancel(actor, run.pk)
        by.record(actor, SupportAction.RUN_CANCELLED, run, run_id=run.pk, profile_id=run.profile_id)


def cancel_workflow_run(by: Intervention, going: WorkflowRun) -> None:
    with by.writing(going.workspace, Power.CANCEL_RUN) as actor:
        workflow_cancel(actor, going.pk)
        by.record(actor, SupportAction.RUN_CANCELLED, going, run_id=going.pk)


def revoke_api_token(by: Intervention, token: ApiToken) -> None:
    with by.writing(token.workspace, Power.REVOKE_API_TOKEN) as actor:
        if not ApiToken.objects.usable().filter(pk=token.pk).exists():
            raise Conflict("It has already expired or been revoked.")
        token_revoke(actor, token.pk)
        by.record(actor, SupportAction.TOKEN_REVOKED, token, {"user": token.user.email})


@transaction.atomic
def revoke_api_tokens_of(by: Intervention, user: User) -> None:
    # Workspaces are always locked in the same order, so that two of these cannot deadlock.
    tokens = user.api_tokens.usable().select_related("workspace").order_by("workspace_id")
    if not tokens:
        raise Conflict("They have no API token that works.")
    for token in tokens:
        revoke_api_token(by, token)


def revoke_runner_token(by: Intervention, token: RunnerToken) -> None:
    with by.writing(token.workspace, Power.REVOKE_RUNNER_TOKEN) as actor:
        if not RunnerToken.objects.filter(pk=token.pk, revoked_at=None).exists():
            raise Conflict("It has already been revoked.")
        runner_token_revoke(actor, token.pk)
        by.record(actor, SupportAction.RUNNER_TOKEN_REVOKED, token)


def possible_owners(workspace: Workspace) -> QuerySet[User]:
    return members_of(workspace).filter(is_staff=False, is_superuser=False)


def transfer_ownership(by: Intervention, workspace: Workspace, new_owner: User) -> None:
    """Leaves one owner. The others stay, as admins."""
    with by.writing(workspace, Power.TRANSFER_WORKSPACE) as actor:
        # Otherwise an admin could invite a second address of their own, and hand it the workspace.
        if (member := find_actor(by.staff, workspace.slug)) and not member.can_own:
            raise Forbidden("You belong to this workspace, so a colleague must transfer it.")
        if not possible_owners(workspace).filter(pk=new_owner.pk).exists():
            raise Conflict("The new owner must be an active member who is not staff.")
        owners = workspace.memberships.filter(permission__codename=Role.OWNER)
        before = [membership.user for membership in owners.select_related("user")]
        if before == [new_owner]:
            raise Conflict(f"{new_owner} is already its only owner.")

        member_set_role(actor, new_owner.pk, Role.OWNER)
        for former in (user for user in before if user != new_owner):
            if former.is_active:
                member_set_role(actor, former.pk, Role.ADMIN)
            else:  # The pages do not list them, but they would come back as an owner.
                set_role(former, workspace, Role.ADMIN)
        changes = audit.changes(
            {"owners": sorted(user.email for user in before)}, {"owners": [new_owner.email]}
        )
        by.record(actor, SupportAction.OWNERSHIP_TRANSFERRED, new_owner, changes)
