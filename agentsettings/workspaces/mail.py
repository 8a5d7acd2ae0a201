"""The mail that people get about their account, where there is a mail server."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any

from django.core.mail import EmailMessage, get_connection
from django.template.loader import render_to_string
from django_tasks import task

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.passwords import reset_path

logger = logging.getLogger(__name__)


@task()
def mail_reset_link(user_id: int, origin: str) -> None:
    """The link is made here, because a task's arguments are stored."""
    user = User.objects.get(pk=user_id)
    if user.uses_sso:
        # A password would be a way around the provider, and would outlast the account there.
        _message("sso_only", user.email, link=origin).send()
    else:
        _message("password_reset", user.email, link=origin + reset_path(user)).send()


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


def _message(template: str, address: str, **context: Any) -> EmailMessage:
    subject, _, body = render_to_string(f"mail/{template}.txt", context).partition("\n\n")
    return EmailMessage(" ".join(subject.split()), body.strip(), to=[address])
