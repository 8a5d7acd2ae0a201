"""The mail that people get about their account, where there is a mail server."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any

from django.core.mail import EmailMessage, get_connection
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django_tasks import task
from django_tasks.base import Task

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.accounts import address_proof
from agentsettings.workspaces.services.passwords import reset_path

RETRY_AFTER = [timedelta(minutes=minutes) for minutes in (1, 2, 5, 15)]

logger = logging.getLogger(__name__)


# Links are made inside the tasks, because a task's arguments are stored.
@task()
def mail_reset_link(user_id: int, origin: str, attempt: int = 0) -> None:
    user = User.objects.get(pk=user_id)
    if user.uses_sso:
        # A password would be a way around the provider, and would outlast the account there.
        message = _message("sso_only", user.email, link=origin)
    else:
        message = _message("password_reset", user.email, link=origin + reset_path(user))
    _send_or_retry(message, mail_reset_link, user_id, origin, attempt)


@task()
def mail_verification_link(user_id: int, origin: str, attempt: int = 0) -> None:
    user = User.objects.get(pk=user_id)
    link = origin + reverse("verify_address", query={"proof": address_proof(user)})
    message = _message("verify_address", user.email, link=link)
    _send_or_retry(message, mail_verification_link, user_id, origin, attempt)


def mail_invitations(sender: Actor, role: Role, links: Mapping[str, str]) -> set[str]:
    """Returns the addresses that the mail server accepted."""
    accepted = set()
    try:
        with get_connection() as connection:
            for address, link in links.items():
                message = _message("invitation", address, sender=sender, role=role, link=link)
                with suppress(SMTPRecipientsRefused, SMTPDataError):
                    connection.send_messages([message])
                    accepted.add(address)
    except OSError as error:
        logger.error("Could not mail invitations: %s", error)
    return accepted


def _send_or_retry(
    message: EmailMessage, sender: Task[..., None], user_id: int, origin: str, attempt: int
) -> None:
    try:
        message.send()
    except OSError as error:
        logger.error("Could not send “%s” (attempt %d): %s", message.subject, attempt + 1, error)
        if attempt < len(RETRY_AFTER):
            later = sender.using(run_after=timezone.now() + RETRY_AFTER[attempt])
            later.enqueue(user_id, origin, attempt + 1)


def _message(template: str, address: str, **context: Any) -> EmailMessage:
    subject, _, body = render_to_string(f"mail/{template}.txt", context).partition("\n\n")
    return EmailMessage(" ".join(subject.split()), body.strip(), to=[address])
