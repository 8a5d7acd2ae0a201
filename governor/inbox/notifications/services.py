from django.core.exceptions import ValidationError

from agentsettings.common import vault
from agentsettings.common.errors import NotFound
from agentsettings.common.text import one_line
from agentsettings.common.validation import require_storable, validate
from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.mcps.client import addresses
from governor.inbox.models import Channel
from governor.inbox.notifications import delivery
from governor.inbox.notifications.destinations import Destination, Undelivered

IS_PRIVATE = "the channel's address is private, loopback or link-local"


class ChannelAction(audit.Action):
    ADDED = "channel.added", "added notification channel"
    TESTED = "channel.tested", "sent a test to notification channel"
    DELETED = "channel.deleted", "deleted notification channel"


def get_channel(actor: Actor, channel_id: int) -> Channel:
    if channel := actor.workspace.channels.filter(pk=channel_id).first():
        return channel
    raise NotFound("There is no such channel.")


def channel_add(actor: Actor, *, name: str, url: str) -> Channel:
    actor.require(Right.MANAGE)
    require_storable({"name": name, "url": url})
    destination = Destination(url)
    is_private = False
    try:
        with stepping_aside():
            destination.public_address()
    except Undelivered as error:
        raise ValidationError({"url": str(error)}) from None
    except addresses.Private:
        is_private = True
        actor.require_host_trust(IS_PRIVATE)
    with writing(actor, Right.MANAGE):
        channel = Channel(
            workspace=actor.workspace,
            name=one_line(name),
            service=destination.service.value,
            ciphertext=vault.encrypt(url),
            host_trusted=is_private,
        )
        if actor.workspace.channels.filter(name=channel.name).exists():
            raise ValidationError({"name": f"There is already a channel “{channel}”."})
        validate(channel)
        channel.save()
        audit.record(actor, ChannelAction.ADDED, channel, {"service": channel.service})
    return channel


def channel_test(actor: Actor, channel_id: int) -> Channel:
    """Sends at once, so that the admin sees the outcome."""
    actor.require(Right.MANAGE)
    channel = get_channel(actor, channel_id)
    audit.record(actor, ChannelAction.TESTED, channel)
    body = f"Decisions waiting in {actor.workspace} will be announced here."
    delivery.send(channel, "A test from Agent Settings", body)
    return channel


def channel_delete(actor: Actor, channel_id: int) -> None:
    with writing(actor, Right.MANAGE):
        channel = get_channel(actor, channel_id)
        if channel.host_trusted:
            actor.require_host_trust(IS_PRIVATE)
        audit.record(actor, ChannelAction.DELETED, channel)
        channel.delete()
