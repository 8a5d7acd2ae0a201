"""Asking the identity provider, every so often, whether each person may still sign in."""

import logging
from time import monotonic

from django.conf import settings
from django.core.cache import cache
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django_tasks import task

from agentsettings.common import vault
from agentsettings.common.errors import Refusal
from agentsettings.workspaces.access import lock_deployment
from agentsettings.workspaces.models import RefreshToken, User
from agentsettings.workspaces.pacing import giving_way
from agentsettings.workspaces.services import sign_in
from agentsettings.workspaces.services.teams import teams_follow_groups

START_EVERY_SECONDS = 60
# After this long the task goes to the back of the queue, so that mail and notifications get a turn.
TURN_SECONDS = 5

logger = logging.getLogger(__name__)


def keep_confirming() -> None:
    """For the sweep, which must not wait for the provider."""
    lapsed = User.objects.filter(confirmed_until__lte=timezone.now())
    for user in giving_way(lapsed):
        with transaction.atomic():
            lock_deployment()
            if still_lapsed := lapsed.filter(pk=user.pk).first():
                sign_in.confirmation_end(still_lapsed, is_refused=False)
    # They are in no workspace, so nobody has asked about them for as long as a confirmation lasts.
    unneeded = RefreshToken.objects.filter(user__confirmed_until=None, user__membership=None)
    if unneeded.exists():
        unneeded.delete()
    if _due().exists() and cache.add("confirming", True, START_EVERY_SECONDS):
        confirm_those_due.enqueue()


@task()
def confirm_those_due() -> None:
    began, all_answered = monotonic(), True
    while token := _due().first():
        if monotonic() - began > TURN_SECONDS:
            if all_answered:  # A provider that hangs gets only one turn a minute.
                confirm_those_due.enqueue()
            return
        # Only one worker wins this. A provider that rotates tokens takes a second use for theft.
        unclaimed = RefreshToken.objects.filter(pk=token.pk, due_at=token.due_at)
        if unclaimed.update(due_at=timezone.now() + sign_in.CONFIRM_EVERY):
            try:
                _confirm(token)
            except Refusal:
                logger.warning("Could not confirm %s, and will try again.", token.user)
                all_answered = False


def _due() -> QuerySet[RefreshToken]:
    return RefreshToken.objects.filter(
        Q(user__membership__isnull=False) | Q(user__is_staff=True),
        due_at__lte=timezone.now(),
        user__sso_issuer=settings.OIDC_ISSUER,  # One provider never sees another's tokens.
        user__is_active=True,
    ).order_by("due_at")


def _confirm(token: RefreshToken) -> None:
    from agentsettings.workspaces.sso import oidc

    stored = RefreshToken.objects.filter(pk=token.pk)
    groups = None
    if renewal := oidc.renew(vault.decrypt(token.ciphertext)):
        if renewal.refresh_token:  # Before anything else can fail, since the old one is spent.
            stored.update(ciphertext=vault.encrypt(renewal.refresh_token))
        groups = renewal.groups_of(str(token.user.sso_subject))
    with transaction.atomic():
        lock_deployment()
        if not stored.exists():  # They have signed in again meanwhile, or left single sign-on.
            return
        user = User.objects.get(pk=token.user_id)
        if renewal:
            sign_in.confirmation_renew(user)
        else:
            sign_in.confirmation_end(user, is_refused=True)
    if groups is not None:
        teams_follow_groups(user, groups)
