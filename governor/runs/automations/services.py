"""An automation's secret. The rest of saving one is in `triggers.services`."""

import secrets
from collections.abc import Iterator
from functools import partial
from typing import Any

from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.holdings import Change, Holding
from capabilities import vault
from governor.runs.automations.models import Automation, AutomationAction
from governor.runs.triggers.services import own_trigger, save_changes, trigger_create, triggers_of


def automation_create(actor: Actor, **values: Any) -> tuple[Automation, str]:
    """Also returns the secret, which is not shown again."""
    with writing(actor, Right.RUN):
        automation = trigger_create(actor, Automation, **values)
        return automation, _give_secret(automation, actor.user)


def automation_replace_secret(actor: Actor, name: str) -> tuple[Automation, str]:
    """Whoever holds the secret writes part of the prompt, so this too makes them the author."""
    with writing(actor, Right.RUN):
        automation = own_trigger(actor, Automation, name)
        save_changes(actor, automation, audit.assign(automation, {"author": actor.user}))
        audit.record(actor, AutomationAction.SECRET_REPLACED, automation)
        return automation, _give_secret(automation, actor.user)


def secrets_held(change: Change) -> Iterator[Holding]:
    for automation in triggers_of(change.actor, Automation).filter(secret_holder=change.person):
        yield Holding(
            f"The secret of the automation “{automation}” stops working.",
            partial(_end_secret, change.actor, automation),
            needs=Right.RUN if automation.author == change.person else Right.MANAGE,
        )


def _end_secret(actor: Actor, automation: Automation) -> None:
    _give_secret(automation, None)
    audit.record(actor, AutomationAction.SECRET_REPLACED, automation, {"shown_to": "nobody"})


def _give_secret(automation: Automation, holder: User | None) -> str:
    secret = secrets.token_hex(32)
    automation.ciphertext, automation.secret_holder = vault.encrypt(secret), holder
    automation.save(update_fields=["ciphertext", "secret_holder"])
    return secret
