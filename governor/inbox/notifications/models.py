from django.db import models
from django.utils import timezone

from agentsettings.workspaces.models import Workspace
from governor.inbox.models import Decision


class Service(models.TextChoices):
    SLACK = "slack"
    EMAIL = "email"
    WEBHOOK = "webhook"


class Channel(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="channels")
    name = models.CharField(max_length=100)
    service = models.CharField(max_length=16, choices=Service)
    ciphertext = models.TextField(help_text="The Apprise URL.")
    host_trusted = models.BooleanField(default=False, help_text="May reach a private address.")
    last_tried_at = models.DateTimeField(null=True, blank=True)
    last_error = models.CharField(max_length=300, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_channel_name")
        ]

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    """A message that a channel is still owed. It is deleted once sent or given up."""

    channel = models.ForeignKey(Channel, on_delete=models.CASCADE, related_name="deliveries")
    decision = models.ForeignKey(Decision, on_delete=models.CASCADE, null=True, related_name="+")
    title = models.TextField()
    body = models.TextField()
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.title
