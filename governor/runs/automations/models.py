import uuid

from django.db import models
from django.urls import reverse

from agentsettings.workspaces.audit import Action
from agentsettings.workspaces.models import User
from governor.runs.models import Source
from governor.runs.triggers.models import Occurrence, Trigger


class AutomationAction(Action):
    CREATED = "automation.created", "created automation"
    UPDATED = "automation.updated", "updated automation"
    DELETED = "automation.deleted", "deleted automation"
    SECRET_REPLACED = "automation.secret_replaced", "replaced the secret of automation"


class Automation(Trigger):
    hook = models.UUIDField(default=uuid.uuid4, unique=True, help_text="Names it in its URL.")
    ciphertext = models.TextField(blank=True, help_text="The secret that signs its deliveries.")
    secret_holder = models.ForeignKey(
        User,
        on_delete=models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="Who was shown the secret. Null if nobody knows the present one.",
    )
    # Only the latest is kept, because anyone who knows the address can send one.
    unverified_at = models.DateTimeField(null=True, blank=True)
    unverified_reason = models.TextField(blank=True)

    source = Source.AUTOMATION
    actions = AutomationAction

    @property
    def hook_path(self) -> str:
        return reverse("api:deliver", args=[self.hook])


class Delivery(Occurrence):
    """Kept as long as its automation, because a signature never expires."""

    automation = models.ForeignKey(
        Automation, on_delete=models.CASCADE, related_name="deliveries", db_index=False
    )
    sender_id = models.CharField(max_length=100, help_text="The sender's id for it.")
    event = models.CharField(max_length=50, blank=True)
    digest = models.CharField(max_length=64, help_text="Of its body, which is not kept.")

    class Meta(Occurrence.Meta):
        indexes = [models.Index(fields=["automation", "-at", "-id"], name="latest_deliveries")]
        constraints = [
            models.UniqueConstraint(fields=["automation", "digest"], name="unique_delivery_body"),
            models.UniqueConstraint(fields=["automation", "sender_id"], name="unique_delivery_id"),
        ]
