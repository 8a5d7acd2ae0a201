"""An automation's secret. The rest of saving one is in `triggers.services`."""

import secrets
from typing import Any

from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities import vault
from governor.runs.automations.models import Automation, AutomationAction
from governor.runs.triggers.services import own_trigger, save_changes, trigger_create


def automation_create(actor: Actor, **values: Any) -> tuple[Automation, str]:
    """Also returns the secret, which is not shown again."""
    with writing(actor, Right.RUN):
        automation = trigger_create(actor, Automation, **values)
        return automation, _give_secret(automation)


def automation_replace_secret(actor: Actor, name: str) -> tuple[Automation, str]:
    """Whoever holds the secret writes part of the prompt, so this too makes them the author."""
    with writing(actor, Right.RUN):
        automation = own_trigger(actor, Automation, name)
        save_changes(actor, automation, audit.assign(automation, {"author": actor.user}))
        audit.record(actor, AutomationAction.SECRET_REPLACED, automation)
        return automation, _give_secret(automation)


def _give_secret(automation: Automation) -> str:
    secret = secrets.token_hex(32)
    automation.ciphertext = vault.encrypt(secret)
    automation.save(update_fields=["ciphertext"])
    return secret
