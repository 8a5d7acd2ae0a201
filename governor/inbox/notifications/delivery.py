"""Getting messages to channels: `announce` and `notify` queue them, and the worker sends them."""

import logging
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import send_mail, send_mass_mail
from django.utils import timezone
from django_tasks import task

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, explain, without_undoing_the_rest
from agentsettings.common.masks import mask
from agentsettings.common.text import one_line
from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces.access import find_actor, memberships
from agentsettings.workspaces.pacing import giving_way
from capabilities.mcps.client import addresses
from capabilities.models import Secret
from governor.inbox.kinds import KINDS
from governor.inbox.models import Audience, Channel, Decision, Delivery, Status
from governor.inbox.notifications.destinations import Destination, Undelivered

# The wait after each attempt. It is stored before sending, so a killed worker's message is retried.
BACKOFF = [timedelta(minutes=minutes) for minutes in (1, 2, 5, 15, 60, 60)]
MOST_MAILED = 50

logger = logging.getLogger(__name__)


def announce(decision: Decision) -> None:
    """Anyone may be reading a channel, so it is told no more than every member can see."""
    if decision.audience == Audience.PERSON:
        return
    with without_undoing_the_rest("Notifying"):
        kind = KINDS[decision.kind]
        is_for_its_person = kind.is_for_its_person(decision)
        if settings.EMAIL_URL and (is_for_its_person or kind.teammates(decision).exists()):
            mail_deciders.enqueue(decision.pk)
        if not Channel.objects.filter(workspace_id=decision.workspace_id).exists():
            return
        workspace = decision.workspace
        if decision.audience == Audience.MEMBERS:
            title = f"{kind.label}: {decision.title}"
        else:
            title = "A proposal is waiting for an owner"
        who = f"{decision.person} or an admin can decide" if is_for_its_person else "Decide"
        if decision.payload.get("approver") == "team":
            who = f"{' and '.join(decision.payload['teams'])} can decide"
        body = f"{who} in the inbox of {workspace}."
        notify(workspace.pk, title, body, workspace.url("inbox"), about=decision)


def notify(
    workspace_id: int, title: str, body: str, path: str, *, about: Decision | None = None
) -> None:
    """Queues a message for each of the workspace's channels, within the caller's transaction."""
    with without_undoing_the_rest("Notifying"):
        title, body = _ready_to_send(workspace_id, title, body, path)
        for channel in Channel.objects.filter(workspace_id=workspace_id):
            delivery = channel.deliveries.create(decision=about, title=title, body=body)
            deliver.enqueue(delivery.pk)


@task()
def mail_deciders(decision_id: int) -> None:
    """A member may decide it, but cannot add a channel. Tried once, as a request soon expires."""
    decision = Decision.objects.pending().filter(pk=decision_id).first()
    if decision is None or decision.person is None:
        return
    workspace, kind = decision.workspace, KINDS[decision.kind]
    people = list(kind.teammates(decision)[:MOST_MAILED])
    actor = find_actor(decision.person, workspace.slug)
    if kind.is_for_its_person(decision) and actor and not actor.is_admin:
        people.append(decision.person)
    body, path = f"Decide in the inbox of {workspace}.", workspace.url("decision", decision.pk)
    title, body = _ready_to_send(workspace.pk, decision.title, body, path)
    try:
        send_mass_mail((title, body, None, [person.email]) for person in people)
    except OSError as error:
        logger.error("Could not mail decision %d: %s", decision.pk, error)


def mail_member(workspace_id: int, person_id: int, title: str, body: str, path: str) -> None:
    """Queues a mail to one person, within the caller's transaction. It is tried once."""
    if settings.EMAIL_URL:
        with without_undoing_the_rest("Notifying"):
            title, body = _ready_to_send(workspace_id, title, body, path)
            send_to_member.enqueue(workspace_id, person_id, title, body)


@task()
def send_to_member(workspace_id: int, person_id: int, title: str, body: str) -> None:
    if member := memberships().filter(content_object=workspace_id, user=person_id).first():
        try:
            send_mail(title, body, None, [member.user.email])
        except OSError as error:
            logger.error("Could not mail person %d: %s", person_id, error)


@task()
def deliver(delivery_id: int) -> None:
    due = Delivery.objects.filter(pk=delivery_id, due_at__lte=timezone.now())
    delivery = due.select_related("channel", "decision").first()
    if delivery is None:
        return
    is_decided = delivery.decision and delivery.decision.current_status is not Status.PENDING
    if is_decided or delivery.attempts >= len(BACKOFF):
        delivery.delete()
        return
    retry_at = timezone.now() + BACKOFF[delivery.attempts]
    is_ours = due.update(attempts=delivery.attempts + 1, due_at=retry_at)
    if is_ours and send(delivery.channel, delivery.title, delivery.body):
        delivery.delete()


def enqueue_due() -> None:
    due = Delivery.objects.filter(due_at__lte=timezone.now())
    for pk in giving_way(due.values_list("pk", flat=True)):
        deliver.enqueue(pk)


def drop_unsent() -> None:
    """For after a restore: the messages may have been sent since the backup was made."""
    Delivery.objects.all().delete()


def send(channel: Channel, title: str, body: str) -> bool:
    """Tries once, and notes the outcome on the channel."""
    channel.last_error = ""
    try:
        destination = Destination(vault.decrypt(channel.ciphertext))
        with stepping_aside():
            address = None if channel.host_trusted else destination.public_address()
            destination.send(title, body, address)
    except addresses.Private:
        channel.last_error = "The host now has a private address, which needs host trust."
    except Undelivered as error:
        channel.last_error = str(error)
    except (Conflict, ValidationError) as error:
        channel.last_error = explain(error)
    Channel.objects.filter(pk=channel.pk).update(
        last_tried_at=timezone.now(), last_error=channel.last_error
    )
    return not channel.last_error


def _ready_to_send(workspace_id: int, title: str, body: str, path: str) -> tuple[str, str]:
    """Masked, since a title or a refusal can quote what an agent or a webhook sent."""
    title, body = mask([title, body], Secret.objects.filter(workspace_id=workspace_id).to_mask())
    return one_line(title), f"{body}\n{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else body
