"""Turning each signed delivery into at most one run."""

from datetime import timedelta
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from agentsettings.errors import Conflict, Forbidden, NotFound, Refusal, explain
from agentsettings.workspaces.access import lock_workspace
from capabilities import vault
from governor.runs.automations.models import Automation, Delivery
from governor.runs.automations.webhooks import Webhook
from governor.runs.models import Run, Source
from governor.runs.triggers.firing import announce_ending, announce_refusal, launch
from governor.runs.triggers.models import Result

BETWEEN_NOTES = timedelta(seconds=5)


def receive(hook: UUID, request: HttpRequest) -> tuple[Delivery, bool]:
    """Returns the delivery and whether it is a duplicate. One that was refused may be sent again.

    The id is not signed, so a body that has been seen is a duplicate under any id.
    """
    try:
        webhook = Webhook.of(request)
        workspace_id = _signed_for(hook, webhook).workspace_id  # A stranger never takes the lock.
    except (Forbidden, ValidationError) as refusal:
        _note_unverified(hook, explain(refusal))
        raise
    with transaction.atomic():
        lock_workspace(workspace_id)
        automation = _signed_for(hook, webhook)
        same = Q(digest=webhook.digest) | Q(sender_id=webhook.sender_id)
        earlier = automation.deliveries.filter(same)
        if handled := earlier.exclude(result=Result.REFUSED).first():
            return handled, True
        was_refused, _ = earlier.delete()
        delivery = Delivery(
            automation=automation,
            sender_id=webhook.sender_id,
            event=webhook.event,
            digest=webhook.digest,
        )
        try:
            _act_on(delivery, webhook)
        except (Refusal, ValidationError) as refusal:
            delivery.result, delivery.reason = Result.REFUSED, explain(refusal)
            if not (was_refused or automation.paused):
                announce_refusal(automation, refusal)
        delivery.save()
    return delivery, False


def announce_if_delivered(run: Run) -> None:
    if run.source == Source.AUTOMATION and (delivery := Delivery.objects.filter(run=run).first()):
        announce_ending(delivery.automation, run)


def _signed_for(hook: UUID, webhook: Webhook) -> Automation:
    automation: Automation | None = Automation.objects.filter(hook=hook).first()
    if automation is None:
        raise NotFound("There is no automation at this address.")
    webhook.require_signed_with(vault.decrypt(automation.ciphertext))
    return automation


def _note_unverified(hook: UUID, reason: str) -> None:
    """Nothing that the sender wrote is stored, and a flood of requests is only reads."""
    now = timezone.now()
    due = Automation.objects.filter(hook=hook).exclude(unverified_at__gt=now - BETWEEN_NOTES)
    if due.exists():
        due.update(unverified_at=now, unverified_reason=reason)


def _act_on(delivery: Delivery, webhook: Webhook) -> None:
    automation = delivery.automation
    if webhook.event == "ping":
        delivery.result, delivery.reason = Result.SKIPPED, "A ping starts no run."
    elif automation.paused:
        raise Conflict(f"“{automation}” is paused.")
    else:
        delivery.run = launch(automation, f"{automation.prompt}\n\n{webhook.as_untrusted_data()}")
        delivery.result = Result.STARTED
