"""The mail that people get about their account, and django-allauth's use of it."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import ratelimit
from django.core.mail import EmailMessage, get_connection
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django_tasks import task
from django_tasks.base import Task

from agentsettings.web.rendering import server_url
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.accounts import address_proof, reset_path

RETRY_AFTER = [timedelta(minutes=minutes) for minutes in (1, 2, 5, 15)]

logger = logging.getLogger(__name__)


# A task's arguments are stored in the database, so each task makes its secret link itself.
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


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_login_stages(self) -> list[str]:
        return ["agentsettings.workspaces.views.factors.CodeStage"]

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        # In the background, so that the reply does not tell whether the address has an account.
        mail_reset_link.enqueue(user.pk, server_url(self.request))

    def lift_sign_in_lock(self, user: User) -> None:
        # After a reset, allauth does this only for the addresses in its own table, which is empty.
        ratelimit.clear(self.request, action="login_failed", key=user.email)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        # allauth's key includes the Host header, so each made-up port would earn five more guesses.
        # There is no public hook for this, so pyproject.toml caps allauth's version.
        return str(credentials.get("email", credentials.get("username", ""))).lower()


def _send_or_retry(
    message: EmailMessage, mailing: Task[..., None], user_id: int, origin: str, attempt: int
) -> None:
    try:
        message.send()
    except OSError as error:
        logger.error("Could not send “%s” (attempt %d): %s", message.subject, attempt + 1, error)
        if attempt < len(RETRY_AFTER):
            later = mailing.using(run_after=timezone.now() + RETRY_AFTER[attempt])
            later.enqueue(user_id, origin, attempt + 1)


def _message(template: str, address: str, **context: Any) -> EmailMessage:
    subject, _, body = render_to_string(f"mail/{template}.txt", context).partition("\n\n")
    return EmailMessage(" ".join(subject.split()), body.strip(), to=[address])
