"""What makes the audit log fit to hand over: its chain of seals, and its stream to a SIEM."""

from django.db import models
from django.utils import timezone

from agentsettings.workspaces.models.workspace import Workspace


class AuditChain(models.Model):
    """Where a workspace's chain starts and ends. It is signed, so neither end can be cut off."""

    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="chain")
    ciphertext = models.TextField(help_text="The key that signs the chain.")
    began_at = models.DateTimeField(default=timezone.now)
    closed_through = models.BigIntegerField(
        default=0, help_text="A change to an event up to this id must be logged as an amendment."
    )
    last_number = models.BigIntegerField(default=0)
    last_signature = models.CharField(max_length=64, blank=True)
    sealed_through = models.BigIntegerField(default=0)
    newest_at = models.DateTimeField(null=True, help_text="Of the newest sealed event.")
    retention_days = models.PositiveIntegerField(null=True, help_text="As an owner last set it.")
    expired_number = models.BigIntegerField(default=0)
    expired_through = models.BigIntegerField(default=0)
    signature = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "the audit log's chain"


class AuditSeal(models.Model):
    """Vouches for all of a workspace's events with ids above `after_id`, up to `last_id`."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="seals", db_index=False
    )
    number = models.BigIntegerField()
    after_id = models.BigIntegerField()
    last_id = models.BigIntegerField()
    entries = models.BinaryField(help_text="Each event's id and digest.")
    newest_at = models.DateTimeField(help_text="Of the newest event in this or an earlier seal.")
    sealed_at = models.DateTimeField(default=timezone.now)
    previous = models.CharField(max_length=64, blank=True, help_text="That seal's signature.")
    signature = models.CharField(max_length=64)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "number"], name="one_seal_per_number")
        ]
        indexes = [models.Index(fields=["workspace", "last_id"], name="seal_by_event")]

    def __str__(self) -> str:
        return f"seal {self.number}"

    @property
    def head(self) -> str:
        """What an auditor keeps, to check later that the chain still passes through this seal."""
        return f"{self.number}:{self.signature}"


class AuditStream(models.Model):
    """Where a workspace's events are sent over OTLP, and how far that has got."""

    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="stream")
    endpoint = models.TextField(help_text="The URL without what may hold a token.")
    header_names = models.JSONField(default=list, blank=True)
    ciphertext = models.TextField(help_text="The whole URL and the headers.")
    host_trusted = models.BooleanField(default=False)
    sent_through = models.BigIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, help_text="Also the sender's lease.")
    failures = models.PositiveIntegerField(default=0, help_text="Since the last delivery.")
    rejected = models.BigIntegerField(default=0, help_text="Records that the receiver dropped.")
    last_sent_at = models.DateTimeField(null=True, blank=True)
    last_error = models.TextField(blank=True)
    last_error_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"the audit stream to {self.endpoint}"
