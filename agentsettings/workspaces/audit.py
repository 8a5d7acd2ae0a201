"""Writing the audit log.

A service records its change inside the transaction that makes it.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import Model

from agentsettings.common.masks import mask
from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import AuditEvent, Workspace
from agentsettings.workspaces.models.audit import Action


class WorkspaceAction(Action):
    WORKSPACE_CREATED = "workspace.created", "created workspace"
    WORKSPACE_UPDATED = "workspace.updated", "updated workspace"
    WORKSPACE_RESTORED = "workspace.restored", "restored a backup of"
    FILES_APPLIED = "workspace.applied", "applied files to workspace"
    EVENT_AMENDED = "audit.amended", "amended an earlier event about"
    CHAIN_RESTARTED = "audit.chain_restarted", "began a new audit chain for"
    PAUSED = "workspace.paused", "paused workspace"
    UNPAUSED = "workspace.unpaused", "lifted the pause of workspace"
    DEPLOY_SECRET_SET = "deploy_secret.set", "set the deploy secret of"
    DEPLOY_SECRET_CLEARED = "deploy_secret.cleared", "cleared the deploy secret of"
    DEPLOY_SECRET_MISTYPED = "deploy_secret.mistyped", "typed a wrong deploy secret for"
    MEMBER_JOINED = "member.joined", "joined as"
    MEMBER_ROLE_CHANGED = "member.role_changed", "changed the role of"
    MEMBER_REMOVED = "member.removed", "removed member"
    DOMAIN_OPENED = "domain.opened", "opened the workspace to"
    DOMAIN_CLOSED = "domain.closed", "closed the workspace to"
    PASSWORD_RESET = "account.password_reset", "reset the password of"
    PASSWORD_CHANGED = "account.password_changed", "changed the password of"
    SSO_LINKED = "account.sso_linked", "linked single sign-on to"
    ADDRESS_CHANGED = "account.address_changed", "changed their address to"
    TRUST_GRANTED = "host_trust.granted", "gave host trust to"
    TRUST_REVOKED = "host_trust.revoked", "took host trust from"
    INVITATION_CREATED = "invitation.created", "invited"
    INVITATION_REVOKED = "invitation.revoked", "revoked the invitation for"
    PROJECT_CREATED = "project.created", "created project"
    PROJECT_UPDATED = "project.updated", "updated project"
    PROJECT_DELETED = "project.deleted", "deleted project"
    TOKEN_CREATED = "token.created", "created API token"
    TOKEN_NARROWED = "token.narrowed", "narrowed the scope of API token"
    TOKEN_REVOKED = "token.revoked", "revoked API token"


def record(
    actor: Actor,
    action: Action,
    target: object,
    detail: Mapping[str, Any] | None = None,
    **columns: Any,
) -> AuditEvent:
    return record_in(actor.workspace, actor.user.email, action, target, detail, **columns)


def record_in(
    workspace: Workspace,
    by: str,
    action: Action,
    target: object,
    detail: Mapping[str, Any] | None = None,
    *,
    rule: str = "",
    **columns: Any,
) -> AuditEvent:
    """For what a runner or the server itself did, as well as a person."""
    secrets = above.contents.secrets_to_mask(workspace) if detail or rule else ()
    return AuditEvent.objects.create(
        workspace=workspace,
        actor=by,
        action=action.value,
        target=mask(str(target)),  # A name stays whole, even if part of it is some secret's value.
        detail=mask(dict(detail or {}), secrets),
        rule=mask(rule, secrets),
        **columns,
    )


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """The old and new values of what differs, as an event's detail. Empty if nothing does."""
    names = [name for name in after if before.get(name) != after[name]]
    if not names:
        return {}
    return {
        "before": {name: before.get(name) for name in names},
        "after": {name: after[name] for name in names},
    }


def assign(instance: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    """Sets the values on the instance and returns the `changes`."""
    before = {name: getattr(instance, name) for name in values}
    for name, value in values.items():
        setattr(instance, name, value)
    return changes(before, values)
