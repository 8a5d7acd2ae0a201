"""Connecting a machine, and every way in which its credential ends."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import ApiToken
from governor.runs.lifecycle.ending import cancel_with_descendants
from governor.runs.models import MACHINE_LIFETIME, Machine, Status

MAX_MACHINES_EACH = 100


class MachineAction(audit.Action):
    CONNECTED = "machine.connected", "connected machine"
    DISCONNECTED = "machine.disconnected", "disconnected machine"
    REVOKED = "machine.revoked", "revoked machine"


def visible_machines(actor: Actor) -> QuerySet[Machine]:
    """A member sees their own; owners and admins see them all."""
    machines: QuerySet[Machine] = actor.workspace.machines.usable().select_related("user")
    return machines if actor.is_admin else machines.filter(user=actor.user)


def machine_connect(actor: Actor, *, key: str, **facts: Any) -> tuple[Machine, str]:
    """Also returns its credential, which replaces any that it had, and cannot be recovered."""
    credential = vault.new_secret("machine")
    with writing(actor, Right.RUN, changes_access=False):
        others = visible_machines(actor).filter(user=actor.user).exclude(key=key)
        if others.count() >= MAX_MACHINES_EACH:
            raise Conflict(f"You have {MAX_MACHINES_EACH} machines already. Revoke one first.")
        machine, _ = Machine.objects.update_or_create(
            workspace=actor.workspace,
            user=actor.user,
            key=key,
            defaults={
                **facts,
                "api_token_id": actor.token_id,
                "digest": vault.digest(credential),
                "expires_at": timezone.now() + MACHINE_LIFETIME,
                "ended_at": None,
            },
        )
        audit.record(actor, MachineAction.CONNECTED, machine, {"clients": list(machine.clients)})
    return machine, credential


def machine_revoke(actor: Actor, machine_id: int) -> None:
    with writing(actor, Right.RUN, changes_access=False):
        machine = visible_machines(actor).filter(pk=machine_id).first()
        if machine is None:
            raise NotFound("There is no such machine.")
        if machine.user != actor.user:
            actor.require(Right.MANAGE)
        _end(actor, machine, MachineAction.REVOKED, "Its machine was revoked.")


def machine_disconnect(actor: Actor, machine: Machine) -> None:
    with writing(actor, Right.RUN, changes_access=False):
        _end(actor, machine, MachineAction.DISCONNECTED, "Its machine was disconnected.")


def revoke_machines_of_token(actor: Actor, token: ApiToken) -> None:
    """Otherwise whoever took a token could keep its access by connecting a machine."""
    for machine in token.machines.usable():
        _revoke(actor, machine, "The API token that connected its machine was revoked.")


def machines_held(change: Change) -> Iterator[Holding]:
    for machine in change.actor.workspace.machines.usable().filter(user=change.person):
        yield Holding(
            f"The machine “{machine}” is revoked, and must be connected again.",
            partial(_revoke, change.actor, machine, change.reason),
            is_personal=True,
        )


def _revoke(actor: Actor, machine: Machine, reason: str) -> None:
    _end(actor, machine, MachineAction.REVOKED, reason)


def _end(actor: Actor, machine: Machine, action: MachineAction, reason: str) -> None:
    """Call it with the workspace locked."""
    if Machine.objects.filter(pk=machine.pk, ended_at=None).update(ended_at=timezone.now()):
        audit.record(actor, action, machine, {"user": machine.user.email})
        going = machine.runs.filter(status=Status.RUNNING)
        cancel_with_descendants(going, actor.user.email, reason)
